// Loading it takes tens of milliseconds, so it waits until it is needed. `import()` would miss the send that needs it.
module.exports = () => require('@opentelemetry/api');
