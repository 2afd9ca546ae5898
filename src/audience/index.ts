export { DigestSet } from './digest-set.js';
export { narrow } from './fields.js';
export { readJsonFile } from './json-file.js';
export { readAudience } from './read.js';
export type { Audience, AudienceSource, FileColumns, ReadOptions } from './types.js';
export { compileWhere, type Where } from './where.js';
