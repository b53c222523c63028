// The job's timeline, and faults over time.

const SEVERITIES = ['info', 'corrected', 'degraded', 'fatal'];
const FAULT_BARS = 40;
const MARGIN = { left: 46, right: 10, top: 10, bottom: 18 };

// A round number that is not below `value`, and whose half is whole.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  return [1, 2, 4, 6, 8, 10].map(each => each * power).find(each => each >= Math.max(value, 2));
}

// `plot` gets the two scales, and returns what to draw on the axes.
function chart(id, height, [from, to], largest, picture, plot) {
  const width = Math.max(byId(id).clientWidth, 200), top = roundUp(largest);
  const x = time => MARGIN.left +
    (time - from) / Math.max(to - from, 1e-3) * (width - MARGIN.left - MARGIN.right);
  const y = value => MARGIN.top + (1 - value / top) * (height - MARGIN.top - MARGIN.bottom);
  const compact = value => value.toLocaleString('en', { notation: 'compact' });
  const levels = [0, top / 2, top].map(value => [
    svg('line', { class: 'grid', x1: x(from), x2: x(to), y1: y(value), y2: y(value) }),
    svg('text', { x: MARGIN.left - 8, y: y(value) + 3, 'text-anchor': 'end' }, compact(value))]);
  const times = [[from, 'start'], [(from + to) / 2, 'middle'], [to, 'end']].map(([time, anchor]) =>
    svg('text', { x: x(time), y: height - 3, 'text-anchor': anchor }, clock(time, picture.time)));
  return svg('svg', { class: 'chart', viewBox: `0 0 ${width} ${height}`, height },
    levels, times, plot(x, y, top));
}

const marker = (kind, x, y, text) => svg(
  'path', { class: kind, d: `M${x - 5} ${y - 5}${shapeOf(kind)}` }, svg('title', {}, text));

const keyOf = entries => entries.map(([kind, text]) => html('span', {}, glyph(kind), text));

function drawProgress(picture) {
  const of = (...kinds) => picture.events.filter(({ event }) => kinds.includes(event));
  const last = picture.latest.checkpoint, checkpoints = [...picture.checkpoints];
  if (last && last.time !== checkpoints.at(-1)?.[0])
    checkpoints.push([last.time, last.step, last.seconds]);
  const starts = of('ready', 'resume', 'recovery').map(({ time, step = 0 }) => [time, step]);
  const stops = of('fault', 'move').map(({ time, reached }) => [time, reached]);
  const trace = [...checkpoints, ...starts, ...stops, [picture.time, picture.status.step]]
    .sort((a, b) => a[0] - b[0]);

  const plot = (x, y, top) => [
    of('recovery').map(({ time, seconds }) => svg('rect', {
      class: 'band fatal', x: x(time - seconds), width: Math.max(x(time) - x(time - seconds), 2),
      y: y(top), height: y(0) - y(top),
    })),
    svg('polyline', { class: 'trace', points: trace.map(([t, s]) => `${x(t)},${y(s)}`).join(' ') }),
    checkpoints.map(([time, step, seconds]) => svg(
      'circle', { class: 'accent', cx: x(time), cy: y(step), r: checkpoints.length > 100 ? 1.5 : 2.5 },
      svg('title', {}, `checkpoint of step ${count(step)}, ${duration(seconds)}`))),
    of('fault').map(({ time, reached, text }) => marker('fatal', x(time), y(reached), text)),
    of('recovery').map(({ time, step = 0, text }) => marker('good', x(time), y(step), text)),
  ];
  show('progress-key', [], () => ['step by time', keyOf(
    [['accent', 'checkpoint'], ['fatal', 'fault'], ['good', 'recovery']])]);
  show('progress', [picture.time, innerWidth], () => chart(
    'progress', 150, [picture.began, picture.time], Math.max(...trace.map(([, step]) => step)),
    picture, plot));
}

function sentenceOf({ time, event, text, reached, ...fields }) {
  const sentences = {
    'job.start': () => `${plural(fields.workers, 'worker')} and ${plural(fields.spares, 'spare')}` +
      ` on ${fields.hosts}`,
    'launch': () => `${plural(fields.processes, 'process', 'processes')} on ${fields.hosts}`,
    'ready': () => `computing from step ${count(fields.step ?? 0)}`,
    'spare': () => `a spare on ${fields.host} takes over rank ${fields.rank}`,
    'job.end': () => `finished after ${duration(fields.seconds)}`,
  };
  return text ?? sentences[event]?.() ??
    Object.entries(fields).map(([name, value]) => `${name} ${value}`).join(', ');
}

function drawEvents(picture) {
  const tones = { fault: 'fatal', stall: 'degraded', recovery: 'good' };
  show('protection', [picture.status.protection], () => picture.status.protection);
  show('events', picture.events, () => [...picture.events].reverse().map(entry => html(
    'div', 'row', stamp(entry.time, picture),
    html('b', `kind ${tones[entry.event] ?? 'faint'}`, entry.event),
    html('span', 'grow', sentenceOf(entry)))));
}

function drawFaults(picture) {
  const span = +byId('span').value;
  const to = Math.max(picture.time, picture.marks.at(-1)?.[0] ?? 0);
  const from = span ? to - span : Math.min(picture.began, picture.marks[0]?.[0] ?? to);
  const step = (to - from) / FAULT_BARS;
  const bars = [...grouped(picture.marks.filter(([time]) => time >= from),
    ([time]) => Math.min(Math.floor((time - from) / step), FAULT_BARS - 1))];
  const stack = (x, y) => ([bar, marks]) => {
    const start = from + bar * step, width = x(start + step) - x(start) - 1;
    const present = SEVERITIES.map(kind => [kind, marks.filter(mark => mark[1] === kind).length])
      .filter(([, number]) => number);
    const text = `${clock(start, picture.time)}: ${present.map(([k, n]) => `${n} ${k}`).join(', ')}`;
    let below = 0;
    const blocks = present.map(([kind, number]) => svg('rect', {
      class: kind, x: x(start), width, y: y(below += number), height: y(0) - y(number),
    }, svg('title', {}, text)));
    return [blocks, present.length > 0 &&
      marker(present.at(-1)[0], x(start) + width / 2, y(below) - 7, text)];
  };
  show('faults-key', [], () => keyOf(SEVERITIES.slice(1).map(kind => [kind, kind])));
  show('faults', [to, span, innerWidth], () => chart(
    'faults', 110, [from, to], 1.15 * Math.max(0, ...bars.map(([, marks]) => marks.length)), picture,
    (x, y) => bars.map(stack(x, y))));
}
