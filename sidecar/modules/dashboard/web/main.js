// The headline figures, and where the picture comes from: the page itself, or its server.

const POLL_MILLISECONDS = 1000;
const ANSWER_MILLISECONDS = 15000;

const saved = JSON.parse(byId('saved').textContent);
let current = null; // {picture, machine}

const figure = (label, value, note) => html(
  'div', 'card', html('span', 'faint', label), html('b', {}, value), html('span', 'faint', note));

function jobFigures({ status, latest, totals }) {
  const { checkpoint } = status, losses = latest.protection?.losses;
  const share = Math.min(100 * (totals.checkpoint_seconds ?? 0) / status.seconds, 100);
  const recoveries = Object.values(totals.recoveries).reduce((a, b) => a + b, 0);
  return [
    figure('Step', count(status.step),
      `${plural(status.workers, 'worker')}, ${duration(status.seconds)}`),
    figure('Last checkpoint', checkpoint ? `step ${count(checkpoint.step)}` : 'none',
      checkpoint && (saved ? '' : `${duration(checkpoint.age)} ago, `) +
        `took ${duration(checkpoint.seconds)}`),
    figure('Checkpoints', count(status.checkpoints), `${share.toFixed(1)}% of the time`),
    figure('Each group survives', losses >= 0 ? plural(losses, 'loss', 'losses') : '\u2013',
      status.spares ? `${status.spares_left} of ${plural(status.spares, 'spare')} left`
        : 'no spare ranks'),
    figure('Faults', count(status.faults), plural(recoveries, 'recovery', 'recoveries')),
  ];
}

function clusterFigures(picture, machine) {
  const inState = prefix => machine.nodes.filter(
    node => stateOf(node, picture).startsWith(prefix)).length;
  const today = picture.marks.filter(([time]) => time > picture.time - 86400).length;
  return [
    figure('Healthy', count(inState('healthy')), `of ${plural(machine.nodes.length, 'node')}`),
    figure('Degraded', count(inState('degraded')), 'given work last'),
    figure('Off', count(inState('off')), 'not answering'),
    figure('Faulty', count(inState('faulty')), 'drained until repaired'),
    figure('Verdicts', count(today), 'in the last day'),
  ];
}

function stateOfJob({ status, latest }) {
  const end = latest['job.end'];
  if (!end) return [status.state, status.state === 'running' ? 'good' : 'degraded'];
  if (end.status === 0) return ['finished', 'good'];
  return end.status === 75 ? ['halted', 'degraded'] : [`ended with status ${end.status}`, 'fatal'];
}

function drawHeader(picture) {
  document.title = `${printable(picture.name)} - ftckpt`;
  const [state, tone] = picture.status ? stateOfJob(picture) : [];
  show('name', picture.name, () => picture.name);
  show('state', [state], () => state && html('span', `pill ${tone}`, state));
  show('command', [picture.status?.command], () => picture.status?.command);
  show('warning', [picture.warning], () => picture.warning);
}

function draw() {
  if (!current) return;
  const { picture, machine } = current;
  byId('login').hidden = true;
  byId('main').hidden = false;
  byId('job').hidden = !picture.status;
  drawHeader(picture);
  show('figures', picture.time,
    () => (picture.status ? jobFigures(picture) : clusterFigures(picture, machine)));
  drawMap(picture, machine);
  drawNode(picture, machine);
  drawAttention(picture, machine);
  drawVerdicts(picture);
  drawInfluence(picture);
  drawFaults(picture);
  drawMessages(picture);
  if (picture.status) {
    drawProgress(picture);
    drawEvents(picture);
  }
}

const tellLink = (tone, text) => show('link', text, () => html('span', tone, text));

function askForToken(refusal) {
  current = null;
  sessionStorage.removeItem('token');
  byId('main').hidden = true;
  byId('login').hidden = false;
  fill(byId('refusal'), refusal);
  tellLink('faint', '');
}

// A link's token is kept for this tab only, and leaves the address bar.
function takeTokenFromLink() {
  const [, token] = location.hash.match(/^#token=(.+)/) ?? [];
  if (!token) return;
  sessionStorage.setItem('token', token);
  history.replaceState(null, '', location.pathname);
}

// null if the token is refused.
async function get(path, token) {
  if (!/^[!-~]+$/.test(token)) return null;
  const response = await fetch(path, {
    headers: { Authorization: `Bearer ${token}` }, signal: AbortSignal.timeout(ANSWER_MILLISECONDS),
  });
  return response.status === 401 ? null : response.json();
}

async function fetchCurrent(token) {
  const picture = await get('picture.json', token);
  if (!picture) return null;
  if (current?.picture.began === picture.began) return { picture, machine: current.machine };
  const layout = await get('layout.json', token);
  shownInputs.clear();
  return layout && { picture, machine: arrange(layout) };
}

async function update(token) {
  try {
    current = await fetchCurrent(token);
  } catch {
    const since = current ? ` since ${clock(current.picture.time, Date.now() / 1e3)}` : '';
    return tellLink('fatal', `\u2715 no answer${since}: it may have ended`);
  }
  if (!current) return askForToken('That token was refused.');
  tellLink('good', '\u25cf live');
  return draw();
}

async function poll() {
  try {
    takeTokenFromLink();
    const token = sessionStorage.getItem('token');
    if (!token) byId('login').hidden = false;
    else if (!document.hidden || !current) await update(token);
  } finally {
    setTimeout(poll, POLL_MILLISECONDS);
  }
}

byId('login').addEventListener('submit', event => {
  event.preventDefault();
  sessionStorage.setItem('token', byId('token').value.trim().replace(/.*#token=/, ''));
  byId('token').value = '';
});
byId('find').addEventListener('input', ({ target }) => {
  const wanted = target.value.trim().toLowerCase(), { nodes } = current.machine;
  const named = test => nodes.find(node => test(node.name.toLowerCase()));
  const node = wanted && (named(name => name === wanted) ?? named(name => name.includes(wanted)));
  target.setAttribute('aria-invalid', Boolean(wanted && !node));
  if (node) choose(node);
  else openFrame(null);
});
byId('filter').addEventListener('input', draw);
byId('span').addEventListener('input', draw);
addEventListener('resize', draw);

if (saved) {
  current = { picture: saved, machine: arrange(saved.layout) };
  tellLink('faint', `report, ${clock(saved.began, 0)} to ${clock(saved.time, saved.began)}`);
  draw();
} else {
  poll();
}
