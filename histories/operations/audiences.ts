import { drawListFile, type ListFile } from '../files/lists.js';
import { peopleIn, type Range } from '../people.js';
import { type Operation, operation } from './operation.js';

export const saveAudience: Operation<{ by: number; name: string; people: Range; file?: ListFile }> = operation({
  name: 'save audience',
  kind: 'action',
  exercises: ['audience saved', 'audience replaced'],
  draw: (sketch) => ({
    by: sketch.process(),
    name: 'everyone',
    people: sketch.people(40),
    file: sketch.setup.population && drawListFile(sketch.dice),
  }),
  async run(stage, { by, name, people: range, file }) {
    const process = stage.worker(by);
    if (!process) return;
    const { savedAudiences } = stage.evidence;
    const replacing = savedAudiences.some((saved) => saved.name === name && saved.call.answer);
    const people = peopleIn(range, stage.setup);
    const { call, ended } = process.call((product) => product.saveAudience(name, { people, file }, true));
    savedAudiences.push({ name, people, call });
    if ((await ended).answer) stage.exercised.push(replacing ? 'audience replaced' : 'audience saved');
  },
});

export const removeAudience = operation<{ by: number; name: string }>({
  name: 'remove audience',
  kind: 'action',
  exercises: ['audience removed'],
  draw(sketch) {
    const saved = sketch.someEarlier(saveAudience);
    return saved && { by: sketch.process(), name: saved.name };
  },
  async run(stage, { by, name }) {
    const process = stage.worker(by);
    if (!process) return;
    const { call, ended } = process.call((product) => product.removeAudience(name));
    stage.evidence.otherChanges.push({ action: 'removeAudience', subject: name, call });
    if ((await ended).answer) stage.exercised.push('audience removed');
  },
});
