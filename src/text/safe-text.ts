// Users' text on its way to a terminal, a log or a spreadsheet, where some characters would be obeyed and not shown.

/** Characters that move a cursor, set colours or reverse the text after them. Tabs and line feeds do neither. */
const controls = /[^\P{Cc}\t\n]|[\p{Bidi_Control}\u2028\u2029]/gu;
/** Much faster than `controls` at clearing the usual text, which is ASCII. */
const beyondAscii = /[^\t\n -~]/;

/** Writes each control character as an escape such as `\u001b`. JSON text keeps its meaning. */
export function escapeControls(text: string): string {
  if (!beyondAscii.test(text)) return text;
  return text.replace(controls, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** A spreadsheet that expects semicolons or tabs splits a line there, whatever the quotes say. */
const cellStart = String.raw`(?<=^|[;\t\n])`;
/** Spreadsheets in East Asian languages also take the full-width signs. */
const formulaSign = '[-=+@－＝＋＠]';
const formula = new RegExp(String.raw`${cellStart}(?=[\s\p{Cf}]*${formulaSign})`, 'gu');
const guardedFormula = new RegExp(String.raw`${cellStart}'(?=['\s\p{Cf}]*${formulaSign})`, 'gu');

/** Puts an apostrophe before whatever a spreadsheet would run as a formula. */
export function guardFormulas(cell: string): string {
  return cell.replace(formula, "'");
}

/** Undoes `guardFormulas`. */
export function unguardFormulas(cell: string): string {
  return cell.includes("'") ? cell.replace(guardedFormula, '') : cell;
}
