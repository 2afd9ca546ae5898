/**
 * Makes `instanceof` hold for an error class whichever copy of it made the error. One process can have several: the
 * ESM form, the CommonJS form, and one in each bundle. Subclasses keep the ordinary meaning.
 */
export function brandError(errorClass: abstract new (...args: never[]) => Error, name: string): void {
  const brand = Symbol.for(`pushpace.${name}`);
  Object.defineProperty(errorClass.prototype, brand, { value: true });
  Object.defineProperty(errorClass, Symbol.hasInstance, {
    value(this: unknown, candidate: unknown): boolean {
      if (this !== errorClass) return Function.prototype[Symbol.hasInstance].call(this, candidate);
      return typeof candidate === 'object' && candidate !== null && brand in candidate;
    },
  });
}
