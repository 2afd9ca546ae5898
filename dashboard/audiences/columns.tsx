import { useEffect, useState } from 'preact/hooks';
import { noIdColumn } from '../../src/contract/user-ids.js';
import { plain } from '../../src/report/format.js';
import { useApi } from '../api.js';
import { Field, type FieldProps } from '../ui/forms.js';
import { type ChosenFile, withUploads } from './uploads.js';

/** Enough for the first rows of any text file. A larger Excel or Parquet file cannot be read in part. */
const maxPeekedBytes = 16e6;

export const encodings = {
  '': 'UTF-8',
  'windows-1252': 'Western European',
  'windows-1250': 'Central European',
  'windows-1251': 'Cyrillic',
  'windows-1254': 'Turkish',
  'windows-1256': 'Arabic',
  'utf-16le': 'UTF-16',
  gbk: 'Simplified Chinese',
  big5: 'Traditional Chinese',
  shift_jis: 'Japanese',
  'euc-kr': 'Korean',
};

/** The columns of the first of these files. None while they are not known. */
export function useFileColumns([first]: ChosenFile[], encoding: string | undefined): string[] {
  const api = useApi();
  const [found, setFound] = useState<{ in: ChosenFile; names: string[] }>();
  useEffect(() => {
    if (!first?.open) return;
    let isWanted = true;
    withUploads(api, async (upload) => {
      const [id = ''] = await upload([first], 'to', maxPeekedBytes);
      const names = await api.call.uploadColumns(id, { encoding: encoding || undefined });
      if (isWanted) setFound({ in: first, names });
      // What is wrong with a file is said when it is used.
    }).catch(() => {});
    return () => {
      isWanted = false;
    };
  }, [first, encoding]);
  return found && found.in === first ? found.names : [];
}

/** A list of the columns to pick from. While they are not known, a name can be typed. `placeholder` says what none means. */
export function ColumnField({ columns, placeholder = '', ...field }: FieldProps & { columns: string[] }) {
  if (columns.length === 0) return <Field {...field} placeholder={placeholder} />;
  const options = columns.map((name): [string, string] => [name, plain(name)]);
  const { name, value } = field;
  if (name === 'idColumn') options.push([noIdColumn, `${noIdColumn} (go by targets alone)`]);
  if (value && !options.some(([listed]) => listed === value))
    options.push([value, `${plain(value)} (not in this audience)`]);
  return <Field {...field} options={[['', placeholder], ...options]} />;
}
