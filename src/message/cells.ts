// What a cell's text stands for, so that filters and templates agree.

/** Spreadsheets turn `true` into `TRUE`, PostgreSQL into `t`, and data frames turn `1` into `1.0`. */
export function canonical(value: string): string {
  const text = value.trim().toLowerCase();
  if (text === 't' || text === 'f') return text === 't' ? 'true' : 'false';
  return text.replace(/^(-?\d+)\.0+$/, '$1');
}

/** NaN for anything but a plain number. */
export function toNumber(text: string): number {
  return /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(text) ? Number(text) : Number.NaN;
}
