// Writes dist/contract/schemas.json: JSON Schemas of each operation's reply and of a message, from their types and doc
// comments. The server puts them in its OpenAPI document, and the tests check every reply against them.
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const sources = ['contract/rest/api.ts', 'contract/rest/requests.ts', 'message/types.ts'].map((name) =>
  pathOf(`../src/${name}`),
);
const output = pathOf('../dist/contract/schemas.json');

const program = ts.createProgram(sources, {
  strict: true,
  module: ts.ModuleKind.NodeNext,
  lib: ['lib.es2023.d.ts'],
  types: [],
});
const checker = program.getTypeChecker();
const { TypeFlags, SymbolFlags } = ts;

/** The schemas that have a name, and the name of each one's type. */
const named = {};
const names = new Map();

const docOf = (symbol) => ts.displayPartsToString(symbol.getDocumentationComment(checker)) || undefined;
const isAbsent = ({ flags }) => Boolean(flags & (TypeFlags.Undefined | TypeFlags.Void));

function unionSchema(type) {
  // The compiler flattens a union of named unions, and keeps what was written as its origin.
  const { types } = type.origin?.isUnion() ? type.origin : type;
  // Of `Closed | (Closed & Open)`, as in each block of a message, the second covers the first.
  const isCovered = (member) => types.some((other) => other.isIntersection() && other.types[0] === member);
  const members = types.filter((member) => !isAbsent(member) && !isCovered(member)).map(schemaOf);
  // `boolean` is a union of its two values, and both give the same schema.
  const distinct = [...new Map(members.map((schema) => [JSON.stringify(schema), schema])).values()];
  if (distinct.every((schema) => schema.enum)) return { type: 'string', enum: distinct.flatMap((one) => one.enum) };
  return distinct.length === 1 ? distinct[0] : { anyOf: distinct };
}

function objectSchema(type) {
  if (type.getProperties().length === 0) {
    const values = type.getStringIndexType();
    return { type: 'object', additionalProperties: values ? schemaOf(values) : {} };
  }
  const properties = {};
  const required = [];
  for (const property of type.getProperties()) {
    const propertyType = checker.getTypeOfSymbol(property);
    properties[property.name] = { ...schemaOf(propertyType), description: docOf(property) };
    const mayBeAbsent = propertyType.isUnion() && propertyType.types.some(isAbsent);
    if (!(property.flags & SymbolFlags.Optional) && !mayBeAbsent) required.push(property.name);
  }
  const others = type.getStringIndexType();
  return { type: 'object', properties, required, additionalProperties: others && schemaOf(others) };
}

function shapeOf(type) {
  if (type.flags & (TypeFlags.Any | TypeFlags.Unknown)) return {};
  if (type.flags & (TypeFlags.Null | TypeFlags.Never) || isAbsent(type)) return { type: 'null' };
  if (type.flags & TypeFlags.BooleanLike) return { type: 'boolean' };
  if (type.flags & TypeFlags.NumberLike) return { type: 'number' };
  if (type.isStringLiteral()) return { type: 'string', enum: [type.value] };
  if (type.flags & TypeFlags.StringLike || type.symbol?.name === 'Date') return { type: 'string' };
  if (type.isUnion()) return unionSchema(type);
  if (checker.isArrayLikeType(type)) return { type: 'array', items: schemaOf(type.getNumberIndexType()) };
  return objectSchema(type);
}

/** The project's own interface or alias that a type is, unless that is generic. */
function namingSymbol(type) {
  const symbol = type.aliasSymbol ?? (type.isClassOrInterface() ? type.symbol : undefined);
  const [declaration] = symbol?.declarations ?? [];
  if (!declaration || declaration.typeParameters) return undefined;
  return program.isSourceFileDefaultLibrary(declaration.getSourceFile()) ? undefined : symbol;
}

function schemaOf(type) {
  const symbol = namingSymbol(type);
  if (!symbol) return shapeOf(type);
  if (!names.has(type)) {
    const { name } = symbol;
    if (name in named) throw new Error(`Two types of the REST API are named ${name}. Rename one`);
    names.set(type, name);
    // The name is taken first, since a type may refer to itself.
    named[name] = {};
    named[name] = { ...shapeOf(type), description: docOf(symbol) };
  }
  return { $ref: `#/components/schemas/${names.get(type)}` };
}

/** A call that resolves with `undefined` is answered with null. */
function replySchema(method) {
  const [signature] = checker.getTypeOfSymbol(method).getCallSignatures();
  const reply = checker.getAwaitedType(signature.getReturnType());
  const mayBeNull = reply.isUnion() && reply !== checker.getNonNullableType(reply);
  return mayBeNull ? { anyOf: [schemaOf(reply), { type: 'null' }] } : schemaOf(reply);
}

const exported = sources.flatMap((source) =>
  checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(source))),
);
const typeNamed = (name) => checker.getDeclaredTypeOfSymbol(exported.find((symbol) => symbol.name === name));
const replies = Object.fromEntries(
  typeNamed('Api')
    .getProperties()
    .map((method) => [method.name, replySchema(method)]),
);
replies.upload = schemaOf(typeNamed('Upload'));
for (const name of ['ApiError', 'Message']) schemaOf(typeNamed(name));

// Why a row waits is worked out only for one recipient, and is in no export.
const { waiting: _, ...properties } = named.RecipientResult.properties;
const { required } = named.RecipientResult;
const orNull = ([name, schema]) => [name, required.includes(name) ? schema : { anyOf: [schema, { type: 'null' }] }];
named.ResultRecord = {
  type: 'object',
  description: "One line of a campaign's results as NDJSON.",
  properties: Object.fromEntries(Object.entries(properties).map(orNull)),
  required: Object.keys(properties),
};

mkdirSync(dirname(output), { recursive: true });
writeFileSync(`${output}.${process.pid}`, JSON.stringify({ replies, named }));
renameSync(`${output}.${process.pid}`, output);
