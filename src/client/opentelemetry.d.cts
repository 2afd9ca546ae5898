declare function load(): typeof import('@opentelemetry/api');
export = load;
