import { createPrivateKey } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { invalid } from '../contract/errors.js';
import { isPrivate, parseHttpUrl } from './network.js';

const maxKeyBytes = 64 * 1024;
const where = 'Get a key from the Firebase console: Project settings > Service accounts > Generate new private key';
/** The other kinds of file that Google's library can sign in with. */
const otherTypes = [
  'authorized_user',
  'external_account',
  'external_account_authorized_user',
  'impersonated_service_account',
];

export interface Key {
  type: string;
  project_id?: string;
  quota_project_id?: string;
  client_email?: string;
  private_key?: string;
  token_uri?: string;
}

/**
 * Reads a key from a path, its JSON, the base64 of that, or an object. No error quotes what it was given unless that
 * is plainly a path.
 * @param origin Where the value came from, for errors.
 */
export async function readKey(given: string | object, origin: string): Promise<Key> {
  if (typeof given !== 'string') return checkKey(given, origin);
  const value = unquote(given);
  if (!value) throw invalid(`${origin} is empty. ${where}`);
  const inline = parseKey(value, origin);
  if (inline) return inline;
  const file = `The credentials file ${value}`;
  const key = parseKey(unquote(await readText(value, origin)), file);
  if (!key) throw invalid(`${file} does not hold a JSON key. ${where}`);
  return key;
}

/** Env files and secret stores often leave the quotes on. */
function unquote(text: string): string {
  return text.trim().replace(/^(['"])(.*)\1$/s, '$2');
}

async function readText(path: string, origin: string): Promise<string> {
  let bytes: Buffer;
  try {
    bytes = await buffer(createReadStream(path, { end: maxKeyBytes }));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const mayBeSecret = path.length > 300 || /[\w+=-]{64}|\p{Cc}/u.test(path);
    if (mayBeSecret) throw invalid(`${origin} is neither a readable file, a key's JSON nor its base64. ${where}`);
    throw invalid(`Cannot read the credentials file ${path}: ${code === 'ENOENT' ? 'there is no such file' : code}`);
  }
  if (bytes.length > maxKeyBytes) throw invalid(`The credentials file ${path} is too large to be a key. ${where}`);
  return decode(bytes);
}

/** PowerShell's `>` writes UTF-16. */
function decode(bytes: Buffer): string {
  return bytes.toString(bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf16le' : 'utf8').trim();
}

/** Returns nothing if the text is not meant as a key at all. */
function parseKey(text: string, origin: string): Key | undefined {
  const json = /^[\w+/=\s-]{16,}$/.test(text) ? decode(Buffer.from(text, 'base64')) : text;
  if (/^\{(\s|\\[rn])*(\\?"|\}|$)/.test(json)) return checkKey(parseJson(json, origin), origin);
  const found = [
    { sign: /^(key=)?AAAA[\w-]{7}:/, what: "a legacy server key, which FCM's HTTP v1 API does not take" },
    { sign: /^(key=)?AIza[\w-]{30,}$/, what: 'an API key, which cannot send messages' },
    { sign: /^-----BEGIN /, what: 'only a private key, without the JSON file around it' },
    { sign: /^<\?xml|<plist/, what: "an app's settings (GoogleService-Info.plist), not a key" },
  ].find(({ sign }) => sign.test(text));
  if (found) throw invalid(`${origin} holds ${found.what}. ${where}`);
  return undefined;
}

function parseJson(json: string, origin: string): object {
  // Shells and env files turn the \n inside the private key into real line breaks, or those between fields into \n.
  const mended = json.replace(/("[^"]*")|\\[rn]/g, (_, quoted = '') => quoted.replace(/\r?\n/g, '\\n'));
  try {
    return JSON.parse(/^[^"]*\\"/.test(json) ? JSON.parse(`"${json}"`) : mended);
  } catch {
    // The parser's own message would quote the key.
    const fault = json.endsWith('}') ? 'is not valid JSON' : 'is cut off: its JSON never ends';
    throw invalid(`${origin} ${fault}. Pass the path of the key file, or the whole file as base64. ${where}`);
  }
}

function checkKey(given: object, origin: string): Key {
  const fields = given as Record<string, unknown>;
  const refuse = (fault: string) => invalid(`${origin} ${fault}. ${where}`);
  if (fields.project_info) throw refuse("is an Android app's google-services.json, not a service-account key");
  if (fields.apiKey) throw refuse("is a web app's Firebase config, not a service-account key");
  if (fields.installed || fields.web) throw refuse('is an OAuth client secret, not a service-account key');
  if (otherTypes.includes(fields.type as string)) return given as Key;

  // The Admin SDK also takes these three fields in camelCase.
  const text = (...names: string[]) => names.map((name) => fields[name]).find((value) => typeof value === 'string');
  const email = text('client_email', 'clientEmail');
  const pem = text('private_key', 'privateKey')?.replace(/(\\+r)?\\+n/g, '\n');
  if (!email) throw refuse('has no client_email');
  if (!pem) throw refuse('has no private_key');
  if (!isRsaKey(pem)) throw refuse('has a private_key that is cut off or damaged');
  const tokenUri = text('token_uri');
  if (tokenUri && !isPrivate(parseHttpUrl(tokenUri, "The key's token_uri"))) {
    throw invalid("The key's token_uri must use https, unless it is on this machine");
  }
  return {
    ...given,
    type: 'service_account',
    project_id: text('project_id', 'projectId'),
    client_email: email,
    private_key: pem,
    token_uri: tokenUri,
  };
}

function isRsaKey(pem: string): boolean {
  try {
    return createPrivateKey(pem).asymmetricKeyType === 'rsa';
  } catch {
    return false;
  }
}
