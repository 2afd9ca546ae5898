// Request bodies are joined from runs of JSON members. Each member starts with a comma, so any run may be empty.
import type { JsonObject } from '../check/rules.js';

const needsEscape = /[^ !#-[\]-~]/;

export function quote(text: string): string {
  return needsEscape.test(text) ? JSON.stringify(text) : `"${text}"`;
}

/** The run of an object's members. */
export function members(object: JsonObject | undefined, ...except: (string | undefined)[]): string {
  let run = '';
  for (const key in object) {
    const value = object[key];
    if (value === undefined || except.includes(key)) continue;
    run += `,${quote(key)}:${typeof value === 'string' ? quote(value) : JSON.stringify(value)}`;
  }
  return run;
}

/** A member whose value is the object that a run makes. */
export function nest(name: string, run: string): string {
  return `,"${name}":{${run.slice(1)}}`;
}
