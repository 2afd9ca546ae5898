import { once } from 'node:events';
import { renameSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import { text } from 'node:stream/consumers';

/** Replaces a file in one step, as a secret store does. */
export function replaceFile(path, content) {
  writeFileSync(`${path}.new`, content);
  renameSync(`${path}.new`, path);
}

/** Stands before the emulator's token endpoint, which takes any key, and tells one key from another as Google does. */
export async function tokenEndpointFor({ onTestFinished }, emulator) {
  const deleted = new Set();
  /** The name of the key behind each token that was given. */
  const signIns = [];
  const server = http.createServer(async (request, response) => {
    const body = await text(request);
    const claims = new URLSearchParams(body).get('assertion').split('.')[1];
    const [name] = JSON.parse(Buffer.from(claims, 'base64url')).iss.split('@');
    response.setHeader('content-type', 'application/json');
    if (deleted.has(name))
      return response.writeHead(400).end('{"error":"invalid_grant","error_description":"Invalid JWT Signature."}');
    const headers = { 'content-type': request.headers['content-type'] };
    const reply = await fetch(emulator.serviceAccount().token_uri, { method: 'POST', headers, body });
    signIns.push(name);
    response.end(await reply.text());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return {
    signIns,
    /** The text of a key file. */
    key: (name, more = {}) =>
      JSON.stringify({
        ...emulator.serviceAccount(),
        client_email: `${name}@demo-project.iam.gserviceaccount.com`,
        token_uri: `http://127.0.0.1:${server.address().port}/token`,
        ...more,
      }),
    deleteKey: (name) => void deleted.add(name),
  };
}
