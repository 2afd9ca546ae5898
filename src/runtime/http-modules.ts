/** From Node 22, an `import` of node:http also loads the whole of `fetch`, which costs each thread time and memory. */
export const httpModules = () => ({
  http: process.getBuiltinModule('node:http'),
  https: process.getBuiltinModule('node:https'),
});
