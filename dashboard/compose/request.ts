// From the form to the API's request.

import type { CampaignBody, Upload } from '../../src/contract/api.js';
import { type CampaignOptions, campaignOptions } from '../../src/contract/campaign-options.js';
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
        upload = await this.#api.upload(file);
        this.#sent.set(file, upload);
      }
      ids.push(upload.id);
    }
    return ids;
  }

  /** What cannot be deleted now expires on the server. */
  discard(): void {
    for (const { id } of this.#sent.values()) this.#api.call.removeUpload(id).catch(() => {});
    this.#sent.clear();
  }
}

function messageOf(form: FormData): unknown {
  if (form.has('json')) return jsonOf(textOf(form, 'json') ?? '', 'The message');
  if (!form.has('title')) return undefined;
  return { notification: { title: textOf(form, 'title'), body: textOf(form, 'body') } };
}

/** A campaign's options, from the fields that have their names. The kind of each says how its field is read. */
function optionsOf(form: FormData): CampaignOptions {
  const options = Object.entries(campaignOptions).map(([name, { schema }]) => {
    if (schema.type === 'boolean') return [name, form.has(name) || undefined];
    if (schema.type === 'number') return [name, numberOf(form, name)];
    return [name, schema.type === 'string' ? textOf(form, name) : undefined];
  });
  return { ...Object.fromEntries(options), at: instantOf(form, 'at'), where: linesOf(form, 'where') };
}

export async function requestOf(form: FormData, uploads: Uploads): Promise<CampaignBody> {
  // Bad JSON is reported before a long upload.
  const message = messageOf(form);
  const files = await uploads.idsOf(form, 'files');
  const exclude = await uploads.idsOf(form, 'exclude');
  const saved = textOf(form, 'saved');
  return {
    ...optionsOf(form),
    message,
    to: saved ? { saved } : files.length > 0 ? { uploads: files } : undefined,
    exclude: exclude.length > 0 ? exclude : undefined,
  };
}
