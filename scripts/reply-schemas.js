// Writes dist/contract/replies.json: the JSON Schema of each operation's reply, from the contract's own types and doc
// comments. The server puts them in its OpenAPI document, and the tests check every reply against that.
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const source = pathOf('../src/contract/api.ts');
const output = pathOf('../dist/contract/replies.json');

const program = ts.createProgram([source], {
  strict: true,
  module: ts.ModuleKind.NodeNext,
  lib: ['lib.es2023.d.ts'],
  types: [],
});
const checker = program.getTypeChecker();
const { TypeFlags, SymbolFlags } = ts;

function unionSchema(type) {
  const members = type.types.filter(({ flags }) => !(flags & TypeFlags.Undefined)).map(schemaOf);
  // `boolean` is a union of its two values, and both give the same schema.
  const distinct = [...new Map(members.map((schema) => [JSON.stringify(schema), schema])).values()];
  if (distinct.every((schema) => schema.enum)) return { type: 'string', enum: distinct.flatMap((one) => one.enum) };
  return distinct.length === 1 ? distinct[0] : { anyOf: distinct };
}

function objectSchema(type) {
  const properties = {};
  const required = [];
  for (const property of type.getProperties()) {
    const propertyType = checker.getTypeOfSymbol(property);
    const description = ts.displayPartsToString(property.getDocumentationComment(checker)) || undefined;
    properties[property.name] = { ...schemaOf(propertyType), description };
    const mayBeUndefined =
      propertyType.isUnion() && propertyType.types.some(({ flags }) => flags & TypeFlags.Undefined);
    if (!(property.flags & SymbolFlags.Optional) && !mayBeUndefined) required.push(property.name);
  }
  const others = type.getStringIndexType();
  return { type: 'object', properties, required, additionalProperties: others && schemaOf(others) };
}

function schemaOf(type) {
  if (type.flags & (TypeFlags.Any | TypeFlags.Unknown)) return {};
  if (type.flags & (TypeFlags.Null | TypeFlags.Void | TypeFlags.Undefined | TypeFlags.Never)) return { type: 'null' };
  if (type.flags & TypeFlags.BooleanLike) return { type: 'boolean' };
  if (type.flags & TypeFlags.NumberLike) return { type: 'number' };
  if (type.isStringLiteral()) return { type: 'string', enum: [type.value] };
  if (type.flags & TypeFlags.StringLike) return { type: 'string' };
  if (type.isUnion()) return unionSchema(type);
  if (checker.isArrayLikeType(type)) return { type: 'array', items: schemaOf(type.getNumberIndexType()) };
  return objectSchema(type);
}

/** A call that resolves with `undefined` is answered with null. */
function replySchema(method) {
  const [signature] = checker.getTypeOfSymbol(method).getCallSignatures();
  const reply = checker.getAwaitedType(signature.getReturnType());
  const mayBeNull = reply.isUnion() && reply !== checker.getNonNullableType(reply);
  return mayBeNull ? { anyOf: [schemaOf(reply), { type: 'null' }] } : schemaOf(reply);
}

const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(source)));
const typeNamed = (name) => checker.getDeclaredTypeOfSymbol(exported.find((symbol) => symbol.name === name));
const schemas = {
  ...Object.fromEntries(
    typeNamed('Api')
      .getProperties()
      .map((method) => [method.name, replySchema(method)]),
  ),
  upload: schemaOf(typeNamed('Upload')),
  file: { type: 'string' },
  refusal: schemaOf(typeNamed('ApiError')),
};

mkdirSync(dirname(output), { recursive: true });
writeFileSync(`${output}.${process.pid}`, JSON.stringify(schemas));
renameSync(`${output}.${process.pid}`, output);
