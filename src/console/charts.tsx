// Charts as SVG. The content security policy allows no inline style, so sizes are attributes.
import type { Locale } from "../text/locale.ts";
import type { Html } from "./parts.tsx";
import { t } from "./words.ts";

export interface Bar {
  label: string;
  value: number;
  /** The part of `value` that went wrong. */
  bad?: number;
  /** The counts behind `value`. A bar that has them is listed even at zero. */
  note?: string;
  /** Draws a line down it, for something that happened then. */
  marked?: boolean;
}

const HEIGHT = 100;

export function Bars({
  locale,
  name,
  bars,
  format,
}: {
  locale: Locale;
  name: string;
  bars: Bar[];
  format(value: number): string;
}): Html {
  const top = Math.max(...bars.map(({ value }) => value));
  const height = (value: number): number => (value ? Math.max(2, (value / top) * HEIGHT) : 0);
  const said = ({ value, bad, note }: Bar): string =>
    format(value) + (bad ? t(locale, "chart.failed", { bad }) : "") + (note ? ` (${note})` : "");
  const listed = bars.filter(({ value, note }) => value || note);
  return (
    <>
      <figure class="chart">
        <span class="quiet">
          {listed.length ? t(locale, "chart.peak", { value: format(top) }) : t(locale, "chart.empty")}
        </span>
        <svg
          viewBox={`0 0 ${bars.length * 10} ${HEIGHT}`}
          preserveAspectRatio="none"
          role="img"
          aria-label={name}
        >
          {bars.map(({ label, value, bad = 0, note, marked }, index) => (
            <g transform={`translate(${index * 10 + 1})`}>
              <title>{`${label}: ${said({ label, value, bad, note })}`}</title>
              <rect class="track" width="8" height={HEIGHT} />
              <rect class="bar" width="8" y={HEIGHT - height(value)} height={height(value)} />
              <rect class="bad" width="8" y={HEIGHT - height(bad)} height={height(bad)} />
              {marked && <path class="rule" d={`M-1 0v${HEIGHT}`} />}
            </g>
          ))}
        </svg>
        <Axis labels={[bars[0], bars[bars.length >> 1], bars.at(-1)].map((bar) => bar?.label ?? "")} />
      </figure>
      {listed.length > 0 && (
        <details class="folded values">
          <summary>{t(locale, "chart.values")}</summary>
          <dl>
            {listed.map((bar) => (
              <div>
                <dt>{bar.label}</dt>
                <dd>{said(bar)}</dd>
              </div>
            ))}
          </dl>
        </details>
      )}
    </>
  );
}

/** The density of Beta(alpha, beta), scaled to its peak, with the two thresholds and the mean. */
export function Posterior({ locale, alpha, beta }: { locale: Locale; alpha: number; beta: number }): Html {
  const xs = Array.from({ length: 201 }, (_, step) => Math.min(Math.max(step / 200, 1e-6), 1 - 1e-6));
  // In logarithms, since the powers underflow after a few hundred trials.
  const logs = xs.map((x) => (alpha - 1) * Math.log(x) + (beta - 1) * Math.log(1 - x));
  const peak = Math.max(...logs);
  const curve = logs
    .map((log, step) => `${step},${(HEIGHT - Math.exp(log - peak) * (HEIGHT - 6)).toFixed(1)}`)
    .join(" ");
  const mean = (200 * alpha) / (alpha + beta);
  return (
    <figure class="chart">
      <span class="quiet">{t(locale, "chart.beta", { alpha, beta })}</span>
      <svg
        viewBox={`0 0 200 ${HEIGHT}`}
        preserveAspectRatio="none"
        role="img"
        aria-label={t(locale, "chart.posterior")}
      >
        <rect class="track" width="200" height={HEIGHT} />
        <polygon class="area" points={`0,${HEIGHT} ${curve} 200,${HEIGHT}`} />
        <polyline class="line" points={curve} />
        <path class="rule" d={`M100 0v${HEIGHT}M160 0v${HEIGHT}`} />
        <path class="line" d={`M${mean} 0v${HEIGHT}`} />
      </svg>
      <Axis labels={["0", "0.5", "1"]} />
    </figure>
  );
}

function Axis({ labels }: { labels: string[] }): Html {
  return (
    <figcaption>
      {labels.map((label) => (
        <span>{label}</span>
      ))}
    </figcaption>
  );
}
