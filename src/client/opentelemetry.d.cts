export function load(): typeof import('@opentelemetry/api');
