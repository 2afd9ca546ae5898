export const maxTargetChars = 2048;
export const maxLineChars = 1_000_000;
export const maxRecordChars = 8_000_000;
/** Each target in an array gets its own view of the record's fields. */
export const maxFannedFields = 1_000_000;
export const maxJsonFileChars = 1_000_000;
export const maxDepth = 64;
export const maxColumns = 16_384;
export const maxBlankChars = 8_000_000;
/** Above the 1,048,576 rows of a sheet, all of which a spreadsheet may export. */
export const maxBlankRows = 1_100_000;
/** Tokens are random, so real audiences shrink by far less. */
export const maxGzipRatio = 200;
/** A workbook is opened whole, at several times this size in memory. */
export const maxWorkbookBytes = 40_000_000;
export const maxWorkbookCells = 10_000_000;
/** Writers aim at pages of 1 MB, or at most 100 MB. One page of each column that is read is held in memory. */
export const maxParquetPageBytes = 256_000_000;
/** A stream of Parquet is copied to disk. This is above what the largest audience takes. */
export const maxParquetCopyBytes = 32_000_000_000;
