export { readJsonFile } from './formats/json-file.js';
export { readAudience } from './read.js';
export type { Audience, AudienceSource, FileColumns, ReadOptions } from './types.js';
export { narrow } from './values/fields.js';
export { compileWhere, type Where } from './values/where.js';
