// Watches a running process's memory, sockets and CPU time.
import { readdirSync, readFileSync } from 'node:fs';
import { formatNumber, median } from './figures.js';

const microsPerTick = 10_000;
const sampleEveryMs = 500;
const printEvery = 60;

/** @param {number | string} task A process id, or `self/task/ID` for one thread. */
export function cpuMicrosOf(task) {
  const [user, system] = readFileSync(`/proc/${task}/stat`, 'utf8').split(') ')[1].split(' ').slice(11, 13);
  return (Number(user) + Number(system)) * microsPerTick;
}

export function memoryOf(pid) {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  const megabytes = (field) => new RegExp(`${field}:\\s*(\\d+)`).exec(status)[1] / 1024;
  return { nowMb: megabytes('VmRSS'), peakMb: megabytes('VmHWM') };
}

/** Prints a line every half minute. The function returned stops watching and gives the figures. */
export function watch(scope, { pid }) {
  const samples = [];
  const timer = setInterval(sample, sampleEveryMs);
  scope.defer(() => clearInterval(timer));

  function sample() {
    try {
      samples.push({ ...memoryOf(pid), open: readdirSync(`/proc/${pid}/fd`).length });
    } catch {
      // The process has ended, which whoever waits for it reports.
      return clearInterval(timer);
    }
    if (samples.length % printEvery > 0) return;
    const { nowMb, open } = samples.at(-1);
    const seconds = (samples.length * sampleEveryMs) / 1000;
    console.log(`    at ${seconds} s: ${formatNumber(nowMb)} MB, ${open} sockets and files`);
  }

  sample();
  return () => {
    clearInterval(timer);
    // The first quarter is left out, as heaps and caches are still filling.
    const quarter = (index, key) => {
      const part = samples.slice(
        Math.floor((samples.length * index) / 4),
        Math.ceil((samples.length * (index + 1)) / 4),
      );
      return median(part.map((one) => one[key]));
    };
    return {
      'MB early': quarter(1, 'nowMb'),
      'MB late': quarter(3, 'nowMb'),
      'MB peak': samples.at(-1).peakMb,
      'sockets and files early': quarter(1, 'open'),
      'sockets and files late': quarter(3, 'open'),
    };
  };
}

export const flatMemory = (figures) => ({
  what: 'memory in the last quarter over the second',
  value: figures['MB late'] / figures['MB early'],
  atMost: 1.15,
});
