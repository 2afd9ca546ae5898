// The headers that carry a single send's options to the FCM-compatible endpoint.
import { isUtf8 } from 'node:buffer';
import type { IncomingHttpHeaders } from 'node:http';
import { invalid } from '../../contract/errors.js';
import { type CheckedSendOptions, sendOptions } from '../../contract/singles.js';
import { optional } from '../../contract/values.js';

const headerOptions = Object.entries(sendOptions).flatMap(([name, option]) =>
  'fcmHeader' in option ? { name, header: option.fcmHeader, read: option.read } : [],
);

const byHeader = new Map<string, (typeof headerOptions)[number]>(
  headerOptions.map((option) => [option.header, option]),
);
const ownPrefix = 'pushpace-';
const ownOptions = headerOptions.filter(({ header }) => header.startsWith(ownPrefix));

/** Ignoring a misspelt one could send to someone who has opted out. */
const unknownHeader = (header: string) =>
  invalid(`The header ${header.slice(0, 100)} is not one of ${ownOptions.map((option) => option.header).join(', ')}`);

/** These must match opt-outs, which arrive as text. A key is opaque, and stays as Node read it. */
const textOptions = ['userId', 'category'];

/** Node reads each byte of a header as one character. */
function asUtf8(value: unknown): string {
  const bytes = Buffer.from(String(value), 'latin1');
  if (!isUtf8(bytes)) throw invalid('must be in UTF-8');
  return bytes.toString();
}

export function optionsOf(headers: IncomingHttpHeaders): CheckedSendOptions {
  const options: Record<string, unknown> = {};
  for (const header in headers) {
    const option = byHeader.get(header);
    if (!option && header.startsWith(ownPrefix)) throw unknownHeader(header);
    if (!option) continue;
    const { name, read } = option;
    const readHeader = (value: unknown) => read(textOptions.includes(name) ? asUtf8(value) : value);
    options[name] = optional<unknown>(`The header ${header}`, headers[header], readHeader);
  }
  return options;
}

/** For the REST API, where ignoring one could send to someone who has opted out. */
export function refuseOptionHeaders(headers: IncomingHttpHeaders): void {
  const given = ownOptions.find(({ header }) => header in headers);
  if (given)
    throw invalid(
      `The header ${given.header} is only for the FCM-compatible endpoint. Give \`${given.name}\` in the body`,
      { option: given.name },
    );
}
