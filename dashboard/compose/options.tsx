import { useCategories } from '../people/categories.js';
import { Check, Field } from '../ui/forms.js';
import { Card } from '../ui/parts.js';
import { localZone } from '../ui/words.js';
import { checkOf, type Editing, fieldOf, type OptionName } from './composition.js';
import { More } from './more.js';

const priorities = { '': 'Usual (bulk for an audience)', bulk: 'Bulk', normal: 'Normal', urgent: 'Urgent' };
const offsetSides = { '': 'There are none', east: 'East: India is 330', west: 'West: India is -330' };
const zones = Intl.supportedValuesOf('timeZone');

export function OptionsCard(editing: Editing) {
  const { options, localDate } = editing.composition;
  const categories = useCategories();
  const field = (name: OptionName) => fieldOf(name, editing);
  const check = (name: OptionName) => checkOf(name, editing);
  return (
    <Card title="3. Options">
      <div class="fields">
        <Field {...field('id')} placeholder="Made up if empty" hint="A name is sent once, for good." />
        <Field
          {...field('category')}
          suggestions={categories}
          placeholder="such as offers"
          hint="What people can opt out of."
        />
        <Field {...field('priority')} options={priorities} />
        <Field {...field('at')} type="datetime-local" hint={`In ${localZone}. Empty means now.`} />
        <Field {...field('spread')} placeholder="such as 5m" />
        <Field {...field('expires')} placeholder="such as 2h" />
        <Field
          {...field('replaceKey')}
          placeholder="such as match-42"
          hint="Each device keeps only the newest message with this key."
        />
      </div>
      <Check {...check('dryRun')} hint="FCM checks each message and delivers none." />
      <More
        title="Each recipient's local time"
        values={[options.atLocal, localDate, options.nightHours, options.defaultZone, options.offsetMinutes]}
      >
        <div class="fields">
          <Field {...field('atLocal')} type="time" />
          <Field
            label="Local date"
            name="localDate"
            type="date"
            value={localDate}
            onEdit={(date) => editing.change({ localDate: date })}
            hint="Empty means when that time next comes."
          />
          <Field {...field('nightHours')} placeholder="such as 22:00-08:00" />
          <Field {...field('defaultZone')} suggestions={zones} />
          <Field {...field('offsetMinutes')} options={offsetSides} />
        </div>
      </More>
      <More
        title="Rate, results and repeats"
        values={[options.rate, options.keepResults, options.atMostOnce, options.skipMissing, options.again]}
      >
        <div class="fields">
          <Field {...field('rate')} type="number" hint="In place of a spread." />
          <Field {...field('keepResults')} placeholder="such as 7d" />
        </div>
        <Check {...check('atMostOnce')} hint="Never resend after an unclear answer." />
        <Check {...check('skipMissing')} hint="Those that lack a value the message needs." />
        <Check {...check('again')} hint="Even to those who have had this message in the last 12 hours." />
      </More>
    </Card>
  );
}
