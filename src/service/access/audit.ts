import { type AuditEntry, type AuditFilter, auditOptions } from '../../contract/audit.js';
import { readOptions } from '../../contract/declare.js';
import { operations } from '../../contract/index.js';
import { oneOf, optional } from '../../contract/values.js';
import { listAuditEntries } from '../../store/access/audit.js';
import type { Context } from '../context.js';

const changes = Object.entries(operations).filter(([, operation]) => operation.changes);
const actions = [...changes.map(([name]) => name), 'keepResults'];

export function auditOperations({ scope }: Context) {
  return {
    async audit(filter: AuditFilter = {}): Promise<AuditEntry[]> {
      const { limit = 100, ...only } = readOptions('a filter of the audit log', auditOptions, filter);
      return listAuditEntries(scope, { ...only, action: optional('action', only.action, oneOf(actions)), limit });
    },
  };
}
