export const erasureFaults = {
  'erasure-misses-held-rows': {
    file: 'src/engine/claim/eraser.ts',
    find: 'const theirs = this.#people.among(unsettled, ({ row }) => row);',
    put: 'const theirs = unsettled.slice(0, 0);',
  },
  'erasure-misses-installation-ids': {
    file: 'src/store/erasure/people.ts',
    find: 'for (const target of this.targets) this.#digests.addTarget(target);',
    put: 'for (const target of this.targets) if (target.length !== 22) this.#digests.addTarget(target);',
  },
  'erasure-takes-a-neighbour': {
    file: 'src/store/erasure/rows.ts',
    find: 'const slots = people.slotsIn(digests);',
    put: 'const slots = [...new Set([...people.slotsIn(digests), block.heldSize - 1])];',
  },
  'erase-keeps-dead-tokens': {
    file: 'src/store/erasure/erase.ts',
    find: 'await forgetDead(scope, { targets: (await findDead(scope, people)).map(({ target }) => target) });',
    put: '',
  },
};
