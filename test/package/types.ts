import { createSender, type SendResult } from 'pushpace';
import { type BatchResponse, getMessaging } from 'pushpace/admin';
import { type Emulator, startEmulator } from 'pushpace/emulator';

export const result: Promise<SendResult> = createSender().then((sender) => sender.send({ token: 'a' }));
export const batch: Promise<BatchResponse> = getMessaging().sendEachForMulticast({ tokens: ['a'] });
export const emulator: Promise<Emulator> = startEmulator();

// @ts-expect-error If the types had not been found, this would pass.
createSender({ threads: {} });
