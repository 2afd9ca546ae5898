/** The last line of an export that asked for it. A proxy can end a reply that was cut short as if it were whole. */
export const endMark = '{"end":true}';
