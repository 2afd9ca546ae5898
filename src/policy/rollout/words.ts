/** Made at first use, since loading the locale's data would slow the start of every process and thread. */
let figures: Intl.NumberFormat | undefined;

export function figure(value: number): string {
  figures ??= new Intl.NumberFormat('en-US', { maximumFractionDigits: 2 });
  return figures.format(value);
}

export function span(ms: number): string {
  const inUnit = (unitMs: number, name: string) => {
    const count = Math.round((ms / unitMs) * 10) / 10;
    return `${figure(count)} ${name}${count === 1 ? '' : 's'}`;
  };
  if (ms >= 86_400_000) return inUnit(86_400_000, 'day');
  if (ms >= 3_600_000) return inUnit(3_600_000, 'hour');
  return ms >= 60_000 ? inUnit(60_000, 'minute') : inUnit(1000, 'second');
}
