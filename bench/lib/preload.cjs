// Loaded into every thread of every measured process. It refuses to dial anything but this machine, and leaves the
// process's CPU time and peak memory in a file at exit.
const { readFileSync, writeFileSync } = require('node:fs');
const { Socket } = require('node:net');
const { isMainThread } = require('node:worker_threads');

const { connect } = Socket.prototype;
Socket.prototype.connect = function (...args) {
  // net.connect passes its own arguments on as one array.
  const [first, second] = args.flat();
  const host = typeof first === 'object' ? first.host : typeof second === 'string' ? second : undefined;
  if (!['127.0.0.1', '::1', 'localhost'].includes(host ?? 'localhost')) {
    throw new Error(`The benchmark dials only loopback, not ${host}`);
  }
  return connect.apply(this, args);
};

if (isMainThread) {
  process.on('exit', () => {
    const { user, system } = process.cpuUsage();
    // resourceUsage().maxRSS would start from the size of the parent.
    const peakKb = /VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1];
    writeFileSync(process.env.BENCH_USAGE_FILE, JSON.stringify({ cpuMicros: user + system, peakMb: peakKb / 1024 }));
  });
}
