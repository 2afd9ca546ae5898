// esbuild has each chunk of a bundle import every chunk that it needs, however indirectly. Node takes longer to resolve
// those thousands of lines than to compile the code.
import { dirname, join } from 'node:path';

const namedImport = /^(?:import .*|\}) from "(\.[^"]+)";$/gm;
const bareImport = /^import "(\.[^"]+)";\n/gm;

/** The files, without the imports of chunks that their named imports load anyway. */
export function pruneImports(files) {
  const targetOf = (path, specifier) => join(dirname(path), specifier);
  const named = new Map(
    files.map(({ path, text }) => [path, Array.from(text.matchAll(namedImport), ([, one]) => targetOf(path, one))]),
  );
  return files.map(({ path, text }) => {
    const loaded = new Set(named.get(path));
    for (const chunk of loaded) for (const next of named.get(chunk) ?? []) loaded.add(next);
    return { path, text: text.replace(bareImport, (line, one) => (loaded.has(targetOf(path, one)) ? '' : line)) };
  });
}
