import { type AuditEntry, type AuditFilter, auditOptions } from '../contract/audit.js';
import { readOptions } from '../contract/declare.js';
import { listAuditEntries } from '../store/audit.js';
import type { Context } from './context.js';

export function auditOperations({ scope }: Context) {
  return {
    async audit(filter: AuditFilter = {}): Promise<AuditEntry[]> {
      const { limit = 100, ...only } = readOptions('a filter of the audit log', auditOptions, filter);
      return listAuditEntries(scope, { ...only, limit });
    },
  };
}
