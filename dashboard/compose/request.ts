// From the form to the API's request.

import type { CampaignBody, Lane, Upload } from '../../src/client/http/api-types.js';
import { plain } from '../../src/report/format.js';
import type { Api } from '../api.js';
import { instantOf, jsonOf, linesOf, numberOf, textOf } from '../ui/forms.js';
import { formatBytes } from '../ui/words.js';

/** Each file goes up once, however often the plan is previewed. */
export class Uploads {
  readonly #sent = new Map<File, Upload>();
  readonly #api: Api;
  readonly #say: (doing: string) => void;

  constructor(api: Api, say: (doing: string) => void) {
    this.#api = api;
    this.#say = say;
  }

  async idsOf(form: FormData, name: string): Promise<string[]> {
    const ids: string[] = [];
    for (const file of form.getAll(name)) {
      if (typeof file === 'string' || file.name === '') continue;
      let upload = this.#sent.get(file);
      if (!upload) {
        this.#say(`Uploading ${plain(file.name)} (${formatBytes(file.size)})…`);
        upload = await this.#api.write<Upload>('POST', `uploads?name=${encodeURIComponent(file.name)}`, file);
        this.#sent.set(file, upload);
      }
      ids.push(upload.id);
    }
    return ids;
  }

  /** What cannot be deleted now expires on the server. */
  discard(): void {
    for (const { id } of this.#sent.values()) this.#api.write('DELETE', `uploads/${id}`).catch(() => {});
    this.#sent.clear();
  }
}

function messageOf(form: FormData): unknown {
  if (form.has('json')) return jsonOf(textOf(form, 'json') ?? '', 'The message');
  if (!form.has('title')) return undefined;
  return { notification: { title: textOf(form, 'title'), body: textOf(form, 'body') } };
}

const textOptions = [
  'id',
  'spread',
  'expires',
  'atLocal',
  'nightHours',
  'defaultZone',
  'column',
  'idColumn',
  'localeColumn',
  'zoneColumn',
] as const;
const flagOptions = ['dryRun', 'atMostOnce', 'skipMissing', 'again'] as const;

export async function requestOf(form: FormData, uploads: Uploads): Promise<CampaignBody> {
  // Bad JSON is reported before a long upload.
  const message = messageOf(form);
  const [files, exclude] = [await uploads.idsOf(form, 'files'), await uploads.idsOf(form, 'exclude')];
  const saved = textOf(form, 'saved');
  return {
    ...Object.fromEntries(textOptions.map((name) => [name, textOf(form, name)])),
    ...Object.fromEntries(flagOptions.map((name) => [name, form.has(name) || undefined])),
    message,
    to: saved ? { saved } : files.length > 0 ? { uploads: files } : undefined,
    exclude: exclude.length > 0 ? exclude : undefined,
    priority: textOf(form, 'priority') as Lane | undefined,
    rate: numberOf(form, 'rate'),
    at: instantOf(form, 'at'),
    where: linesOf(form, 'where'),
  };
}

const fieldsByFlag = new Map([
  ['--again', '“Send again”'],
  ['--skip-missing', '“Skip incomplete rows”'],
  ['--spread', '“Spread over”'],
  ['--column', '“Target column”'],
  ['--at-local', '“Local time of day”'],
  ['--night-hours', '“Night hours”'],
]);

/** The server's advice names the CLI's flags, which here are fields. */
export const inFormWords = (text: string) => text.replace(/--[a-z-]+/g, (flag) => fieldsByFlag.get(flag) ?? flag);
