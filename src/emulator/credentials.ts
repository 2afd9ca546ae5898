import { generateKeyPairSync, randomBytes } from 'node:crypto';
import type { KeyPair } from './front.js';

export interface ServiceAccountKey {
  type: 'service_account';
  project_id: string;
  private_key_id: string;
  private_key: string;
  client_email: string;
  client_id: string;
  token_uri: string;
}

let privateKey: string | undefined;

/** A key file's content that Google knows nothing about. One RSA key serves the process, as making one is slow. */
export function makeServiceAccount(emulatorUrl: string, projectId = 'demo-project'): ServiceAccountKey {
  privateKey ??= String(
    generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ type: 'pkcs8', format: 'pem' }),
  );
  return {
    type: 'service_account',
    project_id: projectId,
    private_key_id: randomBytes(20).toString('hex'),
    private_key: privateKey,
    client_email: `emulator@${projectId}.iam.gserviceaccount.com`,
    client_id: '100000000000000000000',
    token_uri: new URL('/token', emulatorUrl).href,
  };
}

/** A throwaway self-signed certificate for loopback. */
export async function makeCertificate(): Promise<KeyPair> {
  const { generate } = await import('selfsigned');
  const made = await generate([{ name: 'commonName', value: 'pushpace emulator' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    extensions: [
      {
        name: 'subjectAltName',
        altNames: [
          { type: 2, value: 'localhost' },
          { type: 7, ip: '127.0.0.1' },
          { type: 7, ip: '::1' },
        ],
      },
    ],
  });
  return { key: made.private, cert: made.cert };
}
