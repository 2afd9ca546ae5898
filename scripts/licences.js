import { readdirSync, readFileSync } from 'node:fs';

function licenceOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(new URL('package.json', folder), 'utf8'));
  const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
  return `${name} ${version}\n\n${file ? readFileSync(new URL(file, folder), 'utf8') : license}\n`;
}

/** The licences of the packages that esbuild has copied into a bundle, which it built from the project's root. */
export function licencesOf({ inputs }) {
  const copied = Object.keys(inputs).flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []);
  return [...new Set(copied)].map((folder) => licenceOf(new URL(`../${folder}/`, import.meta.url))).join('\n');
}
