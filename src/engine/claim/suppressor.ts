import { SuppressionScreen } from '../../store/people/suppression-screen.js';
import type { Row } from '../../store/rows/row.js';
import type { Scope } from '../../store/scope.js';
import type { ActiveCampaign } from './active-campaign.js';

/** A row of a campaign, or a single send. */
interface Item {
  row: Row;
  campaign: ActiveCampaign;
}

/** A single send without a category, such as a one-time code, always goes. */
const isSubject = ({ row, campaign }: Item) => !campaign.isSingles || row.category !== undefined;
const categoryOf = ({ row, campaign }: Item) => (campaign.spec ?? row).category;

/**
 * Says which rows are suppressed. Rows are screened as they are claimed or submitted, and all that are held are screened
 * again at the first renewal after any change. They are only marked, and skipped when their turn comes, so taking a
 * suppression back works as late as adding one does.
 */
export class Suppressor {
  /** Every held row has been screened against this version of the suppressions, or a later one. */
  #screenedVersion: string | undefined;
  readonly #screen: SuppressionScreen;

  constructor(scope: Scope) {
    this.#screen = new SuppressionScreen(scope);
  }

  /** The suppressed ones among rows that are about to be held. */
  async screen(all: readonly Item[]): Promise<Set<Row>> {
    const items = all.filter(isSubject);
    if (items.length === 0) return new Set();
    await this.#screen.refresh();
    const suppressed = await this.#screen.suppressedAmong(items, categoryOf);
    return new Set(suppressed.map(({ row }) => row));
  }

  /** Brings the marks of held rows up to date. Rows in flight are marked too, since they may come back unsent. */
  async screenAgain(campaigns: readonly ActiveCampaign[]): Promise<void> {
    if (!campaigns.some(holdsSubjects)) return;
    const { version } = await this.#screen.refresh();
    if (version === this.#screenedVersion) return;
    const held = campaigns.flatMap((campaign) => [...campaign.heldRows()]);
    const unsettled = held.filter((queued) => queued.state !== 'done' && isSubject(queued));
    const suppressed = new Set(await this.#screen.suppressedAmong(unsettled, categoryOf));
    for (const queued of unsettled) queued.suppressed = suppressed.has(queued);
    this.#screenedVersion = version;
  }
}

function holdsSubjects(campaign: ActiveCampaign): boolean {
  for (const queued of campaign.heldRows()) if (isSubject(queued)) return true;
  return false;
}
