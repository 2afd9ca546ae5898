import {
  type AccessEntry,
  type AuditEntry,
  type AuditFilter,
  accessActions,
  auditOptions,
} from '../../contract/audit.js';
import { readOptions } from '../../contract/declare.js';
import { operations } from '../../contract/index.js';
import { oneOf, optional } from '../../contract/values.js';
import { storeActions } from '../../contract/whole-store.js';
import { insertAuditEntry, listAuditEntries, personalSubject } from '../../store/access/audit.js';
import type { Context } from '../context.js';

const changes = Object.entries(operations).filter(([, operation]) => operation.changes);
const actions = [...changes.map(([name]) => name), 'keepResults', ...storeActions, ...accessActions];

export function auditOperations({ scope }: Context) {
  return {
    async audit(filter: AuditFilter = {}, { projectOnly = false } = {}): Promise<AuditEntry[]> {
      const { limit = 100, ...only } = readOptions('a filter of the audit log', auditOptions, filter);
      const action = optional('action', only.action, oneOf(actions));
      return listAuditEntries(scope, { ...only, action, limit, projectOnly });
    },

    /** For a server. A failed sign-in is to no one project. */
    recordAccess: (entries: AccessEntry[]): Promise<void> =>
      scope.db.write(async (trx) => {
        for (const { isPersonal, ...entry } of entries) {
          const subject = isPersonal ? personalSubject(scope, entry.subject) : entry.subject;
          await insertAuditEntry(trx, scope, { ...entry, subject, allProjects: entry.action === 'failedSignIn' });
        }
      }),
  };
}
