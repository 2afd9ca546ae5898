// Preloaded into a worker, to give it a wall clock that is wrong by CLOCK_SKEW_MS.
const skewMs = Number(process.env.CLOCK_SKEW_MS);
const RightDate = Date;

globalThis.Date = class extends RightDate {
  constructor(...args) {
    super(...(args.length > 0 ? args : [RightDate.now() + skewMs]));
  }

  static now() {
    return RightDate.now() + skewMs;
  }
};
