export const capFaults = {
  'cap-overlooks-holds': {
    file: 'src/policy/frequency-caps.ts',
    find: "? 'undecided' : 'allowed'",
    put: "? 'allowed' : 'allowed'",
  },
  'cap-forgets-earlier-messages': {
    file: 'src/service/people/caps/index.ts',
    find: 'await countEarlierMessages(scope, recording);',
    put: ';',
  },
  'cap-counts-each-device': {
    file: 'src/policy/frequency-caps.ts',
    find: 'one.campaign === other.campaign && one.single === other.single',
    put: 'one === other',
  },
  'cap-counts-refused-messages': {
    file: 'src/store/caps/uses.ts',
    find: "outcome === 'accepted' || maybeSent === true",
    put: "outcome !== 'skipped'",
  },
  'cap-counts-from-last-device': {
    file: 'src/policy/frequency-caps.ts',
    find: "other.kind !== 'accepted' || use.atMs < other.atMs;",
    put: "other.kind !== 'accepted' || use.atMs > other.atMs;",
  },
  'second-cap-skips-earlier-messages': {
    file: 'src/service/people/caps/index.ts',
    find: 'other.perMs >= cap.perMs && (other.category === null || other.category === cap.category);',
    put: 'other.perMs >= cap.perMs;',
  },
};
