// The one rule for an operation that changes something and fails. A refusal means that nothing was changed. After any
// other failure nobody knows: the store's answer to the commit, a later read, or the server's reply may be what was lost.
import { isRefusal, maybeDone, PushpaceError } from '../contract/errors.js';
import { type OperationName, operations, type ServiceClient } from '../contract/index.js';

type Call = (name: OperationName, args: unknown[]) => Promise<unknown>;

/** The same client, with `call` in place of each operation that changes anything. */
export function withChangesThrough<Client extends ServiceClient>(client: Client, call: Call): Client {
  const names = (Object.keys(operations) as OperationName[]).filter((name) => operations[name].changes);
  return { ...client, ...Object.fromEntries(names.map((name) => [name, (...args: unknown[]) => call(name, args)])) };
}

/** The same client, whose errors say when a change may have been made. `onChange` is told whenever one was, or may be. */
export function withMaybeDone<Client extends ServiceClient>(client: Client, onChange?: () => void): Client {
  return withChangesThrough(client, async (name, args) => {
    try {
      const result = await Reflect.apply(client[name], client, args);
      onChange?.();
      return result;
    } catch (error) {
      if (isRefusal(error)) throw error;
      onChange?.();
      throw error instanceof PushpaceError ? maybeDone(error) : error;
    }
  });
}
