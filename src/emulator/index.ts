export { type AnswerName, answerNames } from './answers.js';
export { seededRandom } from './chance.js';
export type { ConnectionCounts } from './connection.js';
export { makeCertificate, makeServiceAccount, type ServiceAccountKey } from './credentials.js';
export { type Emulator, type EmulatorOptions, type EmulatorSummary, startEmulator } from './emulator.js';
export { fateMarkers, type TargetFate } from './fates.js';
export type { Attempt, Ledger, LedgerMode, LedgerSummary, RecordedRequest } from './ledger.js';
export {
  type Effect,
  FcmModel,
  type Hook,
  type HookRequest,
  type ModelAnswer,
  type ModelOptions,
  type ModelRequest,
} from './model.js';
export type { EmulatorSettings, Fault, ModelSettings } from './settings.js';
export { generateTokens, makeTokens, tokenAt } from './tokens.js';
