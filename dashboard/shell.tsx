import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Overview } from '../src/contract/overview.js';
import { stopsEverything } from '../src/contract/waiting.js';
import { formatClockTime, plain } from '../src/report/format.js';
import { type Address, switchProject } from './address.js';
import { useProject } from './api.js';
import { AudiencesPage } from './audiences/page.js';
import { AuditPage } from './audit.js';
import { CampaignPage } from './campaigns/detail.js';
import { CampaignsPage } from './campaigns/list.js';
import { ComposePage } from './compose/page.js';
import { DeadTokensPage } from './dead-tokens.js';
import { usePoll } from './hooks.js';
import { OverviewPage } from './overview/page.js';
import { holdsCampaigns, PhaseBanner } from './overview/phase.js';
import { CapsPage } from './people/caps.js';
import { OptOutsPage } from './people/opt-outs.js';
import { PersonPage, PersonSearch } from './people/person.js';
import { RolloutPage } from './rollout/page.js';
import { IfAllowed, mayCall, type OperationName, useRights } from './session.js';
import { SettingsPage } from './settings/page.js';
import { Button } from './ui/forms.js';
import { Empty, Loaded, Notice, Page } from './ui/parts.js';
import { UsagePage } from './usage.js';

/** Each with the operation that it cannot do without. */
const sections: [string, string, OperationName][] = [
  ['', 'Overview', 'overview'],
  ['campaigns', 'Campaigns', 'campaigns'],
  ['send', 'Send', 'campaigns'],
  ['audiences', 'Audiences', 'audiences'],
  ['rollout', 'Rollout', 'rollout'],
  ['dead-tokens', 'Dead tokens', 'countDeadTokens'],
  ['opt-outs', 'Opt-outs', 'suppressions'],
  ['caps', 'Caps', 'caps'],
  ['usage', 'Usage', 'usage'],
  ['audit', 'Audit log', 'audit'],
  ['settings', 'Settings', 'store'],
];

export function Brand() {
  return (
    <span class="brand">
      <svg viewBox="0 0 24 24" aria-hidden="true">
        <rect width="24" height="24" rx="6" />
        <path d="M5 17h3l5-9h6" />
      </svg>
      pushpace
    </span>
  );
}

interface ShellProps {
  address: Address;
  projects: string[];
  /** Absent for a person, whose session is the proxy's. */
  signOut?(): void;
}

export function Shell({ address, projects, signOut }: ShellProps) {
  const project = useProject();
  const rights = useRights();
  const { section, id, params } = address;
  const page = `${section}/${id}/${params.get('before')}`;
  const main = useRef<HTMLElement>(null);
  const shown = useRef(page);
  useLayoutEffect(() => {
    if (shown.current === page) return;
    shown.current = page;
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [page]);
  // On a phone the sections are one line that scrolls.
  const nav = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    nav.current?.querySelector('[aria-current]')?.scrollIntoView({ block: 'nearest', inline: 'center' });
  }, [section]);

  return (
    <>
      <button type="button" class="skip button" onClick={() => main.current?.focus()}>
        Skip to content
      </button>
      <header class="top">
        <Brand />
        <IfAllowed to="lookup">
          <PersonSearch who={params.get('who') ?? undefined} />
        </IfAllowed>
        <div class="account">
          <select aria-label="Project" value={project} onChange={(event) => switchProject(event.currentTarget.value)}>
            {projects.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
          {signOut ? (
            <Button tone="quiet" onClick={signOut}>
              Sign out
            </Button>
          ) : (
            <span class="person hint">{plain(rights.name)}</span>
          )}
        </div>
        <nav ref={nav} aria-label="Sections">
          {sections
            .filter(([, , needs]) => mayCall(rights, needs))
            .map(([path, name]) => (
              <a key={path} href={`#/${path}`} aria-current={path === section ? 'page' : undefined}>
                {name}
              </a>
            ))}
        </nav>
      </header>
      <main ref={main} tabIndex={-1} class="stack">
        <Project key={project} address={address} />
      </main>
    </>
  );
}

/** The overview has a banner of its own. */
function needsBanner({ section }: Address, { phase }: Overview): boolean {
  return section !== '' && (stopsEverything(phase) || (section === 'campaigns' && holdsCampaigns(phase)));
}

function Project({ address }: { address: Address }) {
  const polled = usePoll((call) => call.overview(), 1000);
  return (
    <>
      {polled.data && polled.error && (
        <div class="lost">
          <Notice tone="bad">
            <strong>{polled.unanswered ? 'Connection lost.' : 'The server has a problem.'}</strong> {polled.error} These
            figures are from {formatClockTime(polled.data.nowMs, { seconds: true })}. Trying again…
          </Notice>
        </div>
      )}
      <Loaded from={polled}>
        {(overview) => (
          <>
            {needsBanner(address, overview) && <PhaseBanner overview={overview} />}
            <Section address={address} overview={overview} />
          </>
        )}
      </Loaded>
    </>
  );
}

function Section({ address: { section, id, params }, overview }: { address: Address; overview: Overview }) {
  switch (section) {
    case '':
      return <OverviewPage overview={overview} />;
    case 'campaigns':
      return id ? (
        <CampaignPage key={id} id={id} overview={overview} />
      ) : (
        <CampaignsPage params={params} overview={overview} />
      );
    case 'send':
      return <ComposePage params={params} nowMs={overview.nowMs} />;
    case 'audiences':
      return <AudiencesPage />;
    case 'rollout':
      return <RolloutPage overview={overview} />;
    case 'dead-tokens':
      return <DeadTokensPage />;
    case 'person':
      return <PersonPage params={params} />;
    case 'opt-outs':
      return <OptOutsPage params={params} />;
    case 'caps':
      return <CapsPage />;
    case 'usage':
      return <UsagePage params={params} />;
    case 'audit':
      return <AuditPage params={params} />;
    case 'settings':
      return <SettingsPage overview={overview} />;
    default:
      return (
        <Page title="Not found">
          <Empty>
            There is no such page. <a href="#/">Go to the overview</a>.
          </Empty>
        </Page>
      );
  }
}
