// How options and operations are declared. docs/architecture.md shows how to add one of each.
import { checkKeys, optional, type Reader } from './values.js';

export type JsonSchema = Record<string, unknown>;

/** A kind of value. Callers give it as `Given`, and the code uses it as `Checked`. */
export interface Kind<Given = unknown, Checked = unknown> {
  /** Its form in the REST API. */
  schema: JsonSchema;
  /** Checks a value from any interface, a flag's text included. */
  read: Reader<Checked>;
  /** Puts a value that is not yet in its REST form, such as a `Date` or a flag's text, into it. */
  toJson?(value: Given): unknown;
}

/** An option of every interface. */
export interface Option<Given = unknown, Checked = unknown> extends Kind<Given, Checked> {
  /** As the CLI's help shows it, such as `--rate <n>`. */
  flag: string;
  /** For the CLI's help and the OpenAPI document. */
  help: string;
}

export function option<Given, Checked>(flag: string, kind: Kind<Given, Checked>, help: string): Option<Given, Checked> {
  return { ...kind, flag, help };
}

/** A table of options as a caller gives them. Each keeps the doc comment that it has in the table. */
export type OptionsOf<Table> = { [Name in keyof Table]?: Table[Name] extends Kind<infer Given> ? Given : never };

/** A table of options as the code uses them. */
export type CheckedOptionsOf<Table extends Record<string, Kind>> = {
  [Name in keyof Table]?: ReturnType<Table[Name]['read']>;
};

/** Checks each option, and refuses any that the table lacks. `what` is such as "an option of a campaign". */
export function readOptions<Table extends Record<string, Kind>>(
  what: string,
  table: Table,
  given: object,
): CheckedOptionsOf<Table> {
  checkKeys(what, given, Object.keys(table));
  const checked: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(given)) checked[name] = optional(name, value, (table[name] as Kind).read);
  return checked as CheckedOptionsOf<Table>;
}

/** One input of an operation. Any kind or option is one. */
export interface Field extends Omit<Kind, 'read'> {
  help?: string;
  /** What the OpenAPI document says of it, if `schema` leaves its checking to the service. */
  documentedAs?: JsonSchema;
  /** Without it, an argument is required and an option is not. */
  required?: boolean;
  /** Its name in a query, where that differs. */
  queryName?: string;
  /** The header that carries it, in lower case, in place of the body. */
  header?: string;
}

export const keyScopes = ['admin', 'campaigns', 'read', 'send', 'metrics'] as const;
export type KeyScope = (typeof keyScopes)[number];

/** The scope, or scopes, that may call an operation. */
export type Scopes = KeyScope | readonly KeyScope[];

/** An admin may call them all. */
export function isAllowed(scope: KeyScope, allowed: Scopes): boolean {
  return scope === 'admin' || (typeof allowed === 'string' ? allowed === scope : allowed.includes(scope));
}

export interface Operation<Signature = unknown> {
  /** An argument that the path names is taken from it. The rest go in the query of a GET or DELETE, else in the body. */
  route: `${'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE'} /api/${string}`;
  summary: string;
  scope: Scopes;
  /** Whether it changes what is sent or kept. If so, the service's method must write an audit entry. */
  changes: boolean;
  /** Its reply tells of people or their devices, so a server puts each call in the audit log, as this action. */
  recordedAs?: 'lookup' | 'export';
  /** It concerns the whole store, so a key that is held to some projects cannot call it. */
  allProjects?: boolean;
  /** Its leading arguments, in order. */
  args?: Record<string, Field>;
  /** The fields of the object that follows them. */
  options?: Record<string, Field>;
  /** Its inputs go in the query, whatever its method. */
  inQuery?: boolean;
  /** Its request or its reply is a file, and no JSON. */
  file?: 'upload' | 'download';
  /** Its body may hold a long list. */
  large?: boolean;
  /** The statuses of a success: 200, unless given. With two, the second is for a reply that has `secondStatusIf`. */
  statuses?: [number] | [number, number];
  secondStatusIf?(reply: never): boolean;
  /** A reply that is a bare number or list is sent as an object, with this one field. */
  replyField?: string;
  /** Never set. It carries the type of the operation's method. */
  signature?: Signature;
}

export function operation<Signature>(declaration: Operation<Signature>): Operation<Signature> {
  return declaration;
}

/** A table of operations as an object's methods. Each keeps the doc comment that it has in the table. */
export type MethodsOf<Table extends Record<string, Operation>> = {
  [Name in keyof Table]: NonNullable<Table[Name]['signature']>;
};
