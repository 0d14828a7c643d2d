import { html, useLayoutEffect, useState } from "../vendor/preact.js";
import { Check, Download, RefreshCw, RotateCcw, Search, Trash, X } from "../vendor/icons.js";
import { call, queryOf } from "../api.js";
import { count, counted } from "../format.js";
import { useAction, useLoad } from "../live.js";
import { go, link } from "../route.js";
import { Ago, binder, Button, Card, Empty, Failure, Form, Icon, PageHead, Pager, Pending, SearchField, useFirst, useSelection } from "../parts/basics.js";
import { JobDialog, Untested } from "../parts/job.js";
import { exportLetters, LetterSheet } from "./letter.js";
import { ReplayDialog } from "./replay.js";

/** @typedef {import("../route.js").Query} Query */
/** What is about to be done, to which letters, and how to call them.
 * @typedef {{verb: "replay" | "delete", choice: LetterChoice, what: string, message?: Envelope}} Task */

/** @param {import("../live.js").PageProps} props */
export function DeadLettersPage({ engine, query }) {
  const { flow, node, cause, where, after, id } = query;
  const filter = { flow, node, cause, where };
  /** @param {Record<string, string | number | undefined>} fields */
  const usePage = (fields) => useLoad((signal) => /** @type {Promise<DeadPage>} */ (call("/dead" + queryOf(fields), { signal })), [fields]);
  const causes = usePage({ flow, limit: 1 });
  const page = usePage({ ...filter, after });
  const [task, setTask] = useState(/** @type {Task | undefined} */ (undefined));
  const refresh = () => [causes, page, engine].forEach((loaded) => loaded.reload());
  /** @param {boolean} began */
  const endTask = (began) => {
    setTask(undefined);
    if (began) go("/dead", { ...filter, after });
    if (began) refresh();
  };
  const newest = Math.max(...[causes, page].map((loaded) => loaded.data?.letters[0]?.id ?? 0));
  const withLetters = (engine.data?.flows ?? []).filter((f) => f.dead_letters > 0).map((f) => f.name);
  const flows = [...new Set([...withLetters, ...(causes.data?.groups.map((group) => group.flow) ?? []), ...(flow ? [flow] : [])])].sort();
  return html`
    <${PageHead} title="Dead letters" about="Messages that failed, kept as their source delivered them.">
      <select aria-label="Flow" value=${flow ?? ""} onChange=${(/** @type {{currentTarget: HTMLSelectElement}} */ event) => go("/dead", { flow: event.currentTarget.value, where })}>
        <option value="">All flows</option>${flows.map((name) => html`<option value=${name}>${name}</option>`)}
      </select>
      <${Button} icon=${RefreshCw} onClick=${refresh}>Refresh<//>
    <//>
    ${!causes.data ? html`<${Pending} of=${causes} />`
    : causes.data.total === 0 ? html`<div class="card"><${Empty} icon=${Check} title="No dead letters">A message that fails for good is kept here, to be mended and replayed.<//></div>`
    : html`<${Causes} groups=${causes.data.groups} query=${query} /><${Letters} page=${page} query=${query} onTask=${setTask} />`}
    ${id && !task && html`<${LetterSheet} id=${Number(id)} onTask=${setTask} onClose=${() => go("/dead", { ...filter, after })} />`}
    ${task?.verb === "replay" && html`<${ReplayDialog} task=${task} flows=${engine.data?.flows ?? []} onClose=${endTask} />`}
    ${task?.verb === "delete" && html`
      <${JobDialog} title="Delete ${task.what}" verb="Delete" past="deleted" danger path="/dead/delete" request=${() => (task.choice.ids ? task.choice : { ...task.choice, up_to: newest })} onClose=${endTask}>
        <p>${!task.choice.ids && "Any that have come since the list was loaded stay. "}This cannot be undone, so export first to keep a copy.</p>
      <//>`}`;
}

/** @param {{groups: Group[], query: Query}} props */
function Causes({ groups, query }) {
  const { shown, more } = useFirst(groups, 5);
  return html`
    <${Card} title="By cause">
      <table class="list">
        <thead><tr><th class="number">Letters</th><th>Cause</th><th class="wide medium">Where</th><th class="number wide">Latest</th></tr></thead>
        <tbody>${shown.map(({ flow, node, cause, count: letters, latest }) => {
          const chosen = flow === query.flow && node === query.node && cause === query.cause;
          return html`
            <tr class="linked" aria-current=${chosen}>
              <td class="number"><span class="tally">${count(letters)}</span></td>
              <td><a class="clip" title=${cause} href=${link("/dead", { ...(!chosen && { flow, node, cause }), where: query.where })}>${cause}</a></td>
              <td class="wide muted"><span class="clip">${flow} / ${node}</span></td>
              <td class="number wide muted"><${Ago} of=${latest} /></td>
            </tr>`;
        })}</tbody>
      </table>
      ${more}
    <//>`;
}

/** @param {{page: import("../live.js").Loaded<DeadPage>, query: Query, onTask: (task: Task) => void}} props */
function Letters({ page, query: { flow, node, cause, where, after }, onTask }) {
  const filter = { flow, node, cause, where };
  const [form, setForm] = useState({ where: where ?? "" });
  useLayoutEffect(() => setForm({ where: where ?? "" }), [where]);
  const exporting = useAction();
  const letters = page.data?.letters ?? [];
  const { chosen, boxFor, boxForAll } = useSelection(letters.map((letter) => letter.id));
  const choice = chosen.length ? { ids: chosen } : Object.values(filter).some(Boolean) ? filter : { all: true };
  const what = where && !chosen.length ? "every dead letter that matches" : counted(chosen.length || (page.data?.total ?? 0), "dead letter");
  const which = chosen.length ? count(chosen.length) : "all";
  const tools = html`
    <${Button} icon=${Download} disabled=${!letters.length} onClick=${exporting.running ? exporting.stop : () => exporting.run((signal) => exportLetters(choice, signal))}>
      ${exporting.running ? "Stop exporting" : "Export " + which}
    <//>
    <${Button} look="danger" icon=${Trash} changes disabled=${!letters.length} onClick=${() => onTask({ verb: "delete", choice, what })}>Delete ${which}<//>
    <${Button} look="primary" icon=${RotateCcw} disabled=${!letters.length} onClick=${() => onTask({ verb: "replay", choice, what })}>Replay ${which}<//>`;
  return html`
    <${Card} title=${chosen.length ? `${count(chosen.length)} selected` : where || !page.data ? "Letters" : counted(page.data.total, "letter")} tools=${tools}>
      <div class="padded">
        <${Form} class="row" onSubmit=${() => go("/dead", { ...filter, where: form.where.trim() })}>
          ${(node || cause) && html`<a class="tag chip" title="Remove this filter" href=${link("/dead", { flow, where })}><span class="clip">${cause ?? node}</span><${Icon} of=${X} /></a>`}
          <${SearchField} label='Search by expression, such as body.qty > 100 or error.message contains "expired"' class="expression" ...${binder(form, setForm)("where")} />
          <${Button} type="submit">Search<//>
        <//>
        ${where && page.loading && html`<p class="muted">Searching, newest first. Choosing a flow or a cause makes it quicker.</p>`}
        <${Failure} of=${exporting.error} /><${Untested} of=${page.data?.search} />
      </div>
      ${!page.data || page.error ? html`<${Pending} of=${page} />`
      : letters.length === 0 ? html`<${Empty} icon=${Search} title="No letter matches">${page.data.search && `${counted(page.data.search.examined, "letter")} examined.`}<//>`
      : html`
        <table class="list letters">
          <thead><tr><th class="box">${boxForAll}</th><th class="id">Id</th><th>Cause and body</th><th class="wide medium">Where</th><th class="number wide">Failed</th></tr></thead>
          <tbody>${letters.map((letter) => html`
            <tr key=${letter.id} class="linked">
              <td class="box">${boxFor(letter.id)}</td>
              <td class="muted">${letter.id}</td>
              <td><a class="clip" href=${link("/dead", { ...filter, after, id: letter.id })}>${letter.cause}</a><small class="clip"><code>${letter.preview}</code></small></td>
              <td class="wide muted"><span class="clip">${letter.flow} / ${letter.node}</span></td>
              <td class="number wide muted"><${Ago} of=${letter.time} /></td>
            </tr>`)}
          </tbody>
        </table>`}
      <${Pager} after=${after} next=${page.data?.next} to=${(/** @type {number=} */ after) => link("/dead", { ...filter, after })} />
    <//>`;
}
