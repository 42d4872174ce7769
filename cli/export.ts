import { formatBytes, formatCount } from '../core/units.ts';
import { type ExportOptions, exportSavepoint } from '../formats/export.ts';
import { printReport, type ReportFlags, table, withProgress } from './report.ts';

export async function exportTables(path: string, out: string, flags: ExportOptions & ReportFlags): Promise<void> {
  const files = await withProgress((options) => exportSavepoint(path, out, { ...flags, ...options }));
  const rows = files.map(({ path, rows, bytes }) => [path, formatCount(rows), formatBytes(bytes)]);
  await printReport(files, flags, () => [table(['file', '>rows', '>size'], rows)]);
}
