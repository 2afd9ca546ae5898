// Spark, Hive, DuckDB and others leave a column out of their files, and put its value in a folder's name: `locale=de/`.
import { unescape as percentDecoded } from 'node:querystring';

const hiveNull = '__HIVE_DEFAULT_PARTITION__';

/** The columns that the folders of a path give, with their values. Of two with one name, the inner folder counts. */
export function partitionsOf(path: string): Map<string, string> {
  const partitions = new Map<string, string>();
  for (const folder of path.split(/[/\\]/).slice(0, -1)) {
    const [, name, value = ''] = /^([^=]+)=(.*)$/s.exec(folder) ?? [];
    if (name) partitions.set(percentDecoded(name), value === hiveNull ? '' : percentDecoded(value));
  }
  return partitions;
}
