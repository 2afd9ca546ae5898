// The yardstick for loading: DuckDB reads a file, drops duplicate tokens and stores the rest. It checks no message and
// keeps no index.
import { DuckDBInstance } from '@duckdb/node-api';
import { printResult, readJob } from '../lib/job.js';

const { file, database } = readJob();
const instance = await DuckDBInstance.create(database, { autoinstall_known_extensions: 'false' });
const connection = await instance.connect();
await connection.run('create table audience as select distinct on (token) * from read_csv($1, header = true)', [file]);
await connection.run('checkpoint');
const [[count]] = (await connection.runAndReadAll('select count(*) from audience')).getRows();
printResult({ count: Number(count) });
