import { formatCount } from '../../src/report/format.js';

/** `rolled-back` → `Rolled back` */
export const titled = (name: string) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll('-', ' ');

export const counted = (count: number, noun: string) => `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;

export const formatBytes = (bytes: number) =>
  bytes < 1e9 ? `${(bytes / 1e6).toFixed(1)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;

export const localZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

export const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
