// The filters `=` and `!=`. Values are compared as text first, and then as the number, flag or date that they spell.
import { invalid } from '../../contract/errors.js';
import type { FilterValue } from '../../contract/filters.js';
import { canonical, flagOf, quoteCell, readFlag } from '../../message/cells/cells.js';
import { dateReadings, looksLikeDate, readDate } from '../../message/cells/dates.js';
import { numberReadings, spellsNumber } from '../../message/cells/numbers.js';
import { isNull } from './fields.js';

type Test = (cell: string) => boolean;

const dayMs = 86_400_000;
const plainDigits = /^-?[\d.]+$/;
const trueOrFalse = /^(true|false)$/i;

/** Plain digits are only ever compared as text, so that the postcode 01234 is not 1234, and version 1.10 is not 1.1. */
function numberTest(choice: string): Test {
  const numbers = numberReadings(choice);
  return (cell) => !plainDigits.test(cell) && numbers.some((number) => spellsNumber(cell, number));
}

/** Only `true` and `false` are surely flags: `no` is also a language, and `f` and `n` are initials. */
function flagTest(choice: string, mustFit: boolean): Test {
  const flag = flagOf(choice);
  if (trueOrFalse.test(choice)) return (cell) => (mustFit ? readFlag(cell) : flagOf(cell)) === flag;
  return (cell) => {
    if (flagOf(cell) !== flag) return false;
    if (trueOrFalse.test(canonical(cell))) return true;
    throw invalid(
      `${quoteCell(cell)} may mean the same as ${choice}; write ${flag} for a flag, or "${choice}" in quotes for that text`,
    );
  };
}

/** A day matches every time on that day in UTC. */
function dateTest(choice: string, mustFit: boolean): Test {
  const { ms: startMs, isDay } = readDate(choice);
  return (cell) => {
    if (!mustFit && dateReadings(cell).length === 0) return false;
    const { ms } = readDate(cell);
    return ms >= startMs && ms < startMs + (isDay ? dayMs : 1);
  };
}

/** Makes the test of whether any of a cell's values is among the choices. A cell with none matches a missing choice. */
export function choiceTest(choices: FilterValue[]): (values: string[]) => boolean {
  const given = choices.filter(({ text }) => !isNull(text.trim()));
  const takesMissing = given.length < choices.length;
  const texts = new Set(given.map(({ text }) => canonical(text)));
  // If the choices are all flags or all dates, so is the column, and any other value in it is an error.
  const areAll = (isKind: (text: string) => boolean) => given.every(({ text }) => isKind(text));
  const [areFlags, areDates] = [areAll((text) => trueOrFalse.test(text)), areAll(looksLikeDate)];
  const tests = given.flatMap(({ text, isQuoted }) => [
    ...(plainDigits.test(text) ? [numberTest(text)] : []),
    ...(!isQuoted && flagOf(text) !== undefined ? [flagTest(text, areFlags)] : []),
    ...(!isQuoted && looksLikeDate(text) ? [dateTest(text, areDates)] : []),
  ]);
  const isChosen: Test = (cell) => texts.has(canonical(cell)) || tests.some((test) => test(cell));
  return (values) => (values.length === 0 ? takesMissing : values.some(isChosen));
}
