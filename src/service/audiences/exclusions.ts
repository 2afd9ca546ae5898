// Who must not be sent to.
import { DigestSet, readAudience } from '../../audience/index.js';
import { invalid } from '../../contract/errors.js';
import type { Target } from '../../message/recipient.js';
import { identityOf } from './identity.js';

/** A token begins with its installation ID. That is not promised, so it is only ever used to leave someone out. */
const installationOf = ({ kind, target }: Target) =>
  kind === 'token' && target[22] === ':' ? target.slice(0, 22) : undefined;

/** Entries that name someone, but not in a way that can be matched. */
const unmatchable = /^(not-a-|too-long|joined-tokens|email-address|phone-number)/;

export class Exclusions {
  readonly #targets = new DigestSet();
  readonly #installationsOfTokens = new DigestSet();
  #hasFids = false;

  /** What the user should know of them is added to `warnings`. */
  static async read(files: string[], warnings: string[]): Promise<Exclusions> {
    const exclusions = new Exclusions();
    const source = readAudience({ files }, {});
    const filesWithTargets = new Set<number>();
    const filesWithUnmatchable = new Set<number>();
    const unmatched = { count: 0, at: '' };
    for await (const batch of source.batches) {
      for (const row of batch) {
        if (!row.skip) {
          filesWithTargets.add(row.file);
          exclusions.#add(row);
        } else if (unmatchable.test(row.skip)) {
          filesWithUnmatchable.add(row.file);
          const at = `${source.files[row.file]}:${row.row}`;
          if (/APA91b|[\w:-]{100}/.test(row.target))
            throw invalid(`${at} is not one token, so it would exclude nobody. Put each token in a row of its own`);
          if (unmatched.count === 0) unmatched.at = at;
          unmatched.count++;
        }
      }
    }
    const useless = source.files.find((_, file) => filesWithUnmatchable.has(file) && !filesWithTargets.has(file));
    if (useless) throw invalid(`${useless} has no FCM target in it, so it would exclude nobody. It must list tokens`);
    if (unmatched.count > 0)
      warnings.push(
        `Exclusions that are not FCM targets exclude nobody: ${unmatched.count}, first at ${unmatched.at}.`,
      );
    return exclusions;
  }

  #add(row: Target): void {
    const installation = installationOf(row);
    this.#targets.add(identityOf(row));
    this.#hasFids ||= row.kind === 'fid';
    if (installation) this.#installationsOfTokens.add(installation);
  }

  has(row: Target): boolean {
    if (this.#targets.has(identityOf(row))) return true;
    if (row.kind === 'fid') return this.#installationsOfTokens.has(row.target);
    const installation = this.#hasFids && installationOf(row);
    return installation ? this.#targets.has(installation) : false;
  }

  release(): void {
    this.#targets.release();
    this.#installationsOfTokens.release();
  }
}
