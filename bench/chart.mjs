// A bar for each ratio. One grey and one blue, with no background, read on both light and dark pages.
import { figure } from './report.mjs';

const [WIDTH, LEFT, RIGHT, TOP, ROW, BAR] = [640, 90, 50, 54, 24, 15];
const [GREY, BLUE] = ['#797f88', '#3b82d6'];

/** `groups` are lists of [name, ratio], with a gap between one list and the next. */
export function chartOf(groups) {
  const rows = groups.flatMap((group, gaps) => group.map(([name, ratio]) => ({ name, ratio, gaps })));
  const scale = (WIDTH - LEFT - RIGHT) / Math.max(2.5, ...rows.map(({ ratio }) => ratio));
  const xOf = (ratio) => Math.round(LEFT + scale * ratio);
  const height = TOP + ROW * (rows.length + groups.length / 2);
  const bars = rows.flatMap(({ name, ratio, gaps }, index) => {
    const y = TOP + ROW * (index + gaps / 2);
    return [
      `<text x="${LEFT - 8}" y="${y + 12}" text-anchor="end">${name}</text>`,
      `<rect x="${LEFT}" y="${y}" width="${xOf(ratio) - LEFT}" height="${BAR}" fill="${BLUE}"/>`,
      `<text x="${WIDTH - RIGHT + 8}" y="${y + 12}">${figure(ratio)}×</text>`,
    ];
  });
  const marks = [1, 2].flatMap((ratio) => [
    `<text x="${xOf(ratio)}" y="${TOP - 14}" text-anchor="middle">${ratio}×</text>`,
    `<rect x="${xOf(ratio)}" y="${TOP - 8}" width="1" height="${height - TOP - 6}"/>`,
  ]);
  const title = "Records a second: drey's best, as a multiple of Flink's best";
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="13" fill="${GREY}">`,
    `<title>${title}</title>`,
    `<text x="${LEFT}" y="16" font-weight="bold">${title}</text>`,
    ...bars,
    ...marks,
    '</svg>\n',
  ].join('\n');
}
