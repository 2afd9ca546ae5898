// Loading it takes tens of milliseconds, so it waits until it is needed. `import()` would miss the send that needs it.
exports.load = () => require('@opentelemetry/api');
