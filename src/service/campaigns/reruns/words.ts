// The words for what becomes of a job that runs again. Each refusal names the ways on.

import { PushpaceError, type RerunReason } from '../../../contract/errors.js';
import type { ListDifference, Repeat } from '../../../contract/reruns.js';
import { hasEnded } from '../../../contract/states.js';
import type { CampaignRecord } from '../../../store/campaigns/campaigns.js';
import { counted } from '../../../text/numbers.js';

interface Why {
  reason: Exclude<RerunReason, 'plan-outdated'>;
  devices?: number;
  option?: string;
}

const newId = 'If this is another campaign, give it a new `id`';
const toAll = 'To send to all of them, give a new `id` or add `again: true`';
const asItIs = 'Finish it as it is with `resume`, or `cancel` it and give a new `id`';

export function refuse(earlier: CampaignRecord, { reason, devices, option }: Why): PushpaceError {
  const { name, state } = earlier;
  const whom = counted(devices ?? 0, 'device');
  const toFinish = state === 'paused' || state === 'halted' ? ' To finish it, use `resume`.' : '';
  const words: Record<Why['reason'], [words: string, option?: string]> = {
    'same-message': [
      `is ${state}, and has this message for ${whom} of this audience.${toFinish} To leave out those whom it reaches, name it in \`excludeCampaigns\`. ${toAll}`,
      'again',
    ],
    'rows-removed': [`had this message, perhaps for ${whom} of this audience: its rows are gone. ${toAll}`, 'again'],
    'other-message': [`has another message. To change its message, use \`amend\`. ${newId}`, 'id'],
    'other-audience': [`has a mostly different audience. ${newId}`, 'id'],
    'other-values': [`has other values for most of these devices. ${hasEnded(earlier) ? newId : asItIs}`, 'id'],
    'other-options': [`is unfinished, and was started with another \`${option}\`. ${asItIs}`, option],
    'left-out': [`would still send to ${whom} that \`exclude\` or \`where\` now leaves out. ${asItIs}`],
    'id-used': ['has ended, and an id is sent only once. To send it again, give a new `id`', 'again'],
    'id-deleted': [`has been deleted, and an id is sent only once. ${newId}`, 'id'],
  };
  const [text, wayOn] = words[reason];
  return new PushpaceError('conflict', `The campaign "${name}" ${text}`, {
    reason,
    devices,
    option: wayOn,
    campaign: name,
  });
}

/** For a plan. Any other error is thrown again. */
export function refusedRepeat(error: unknown): Repeat {
  if (!(error instanceof PushpaceError) || !error.reason || !error.campaign) throw error;
  const { campaign, reason, devices, message } = error;
  return { action: 'refuse', campaign, reason, devices, words: `${message}.` };
}

export function repeatOf(action: 'resume' | 'leave', earlier: CampaignRecord, difference?: ListDifference): Repeat {
  const { name, state, counts } = earlier;
  let words = `This is the unfinished campaign ${name}, with ${counted(counts.pending, 'recipient')} pending.`;
  if (action === 'leave') words = `This is the campaign ${name}. It is ${state}, and stays so until a person acts.`;
  if (hasEnded(earlier)) words = `The campaign ${name} has already ended, so nothing more is sent.`;
  if (difference && difference.added + difference.removed > 0)
    words += ` The audience differs from that campaign's, whose list stands: ${counted(difference.added, 'new or changed row')} will not be sent, and ${counted(difference.removed, 'row')} that this audience lacks will stay in it.`;
  return { action, campaign: name, difference, words };
}
