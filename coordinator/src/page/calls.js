// The calls to the coordinator: its secret, asking again and again, and noticing an outage.

const { useEffect, useState } = preactHooks;

const REFRESH_MILLIS = 2000;
/** An answer that has not begun by then marks what is shown as old. */
const STALL_MILLIS = 2000;
const GIVE_UP_MILLIS = 15000;

class Refused extends Error {}

async function ask(path, secret, signal) {
  const headers = secret ? { Authorization: `Bearer ${secret}` } : {};
  const answer = await fetch(path, { headers, signal, cache: "no-store" });
  if (answer.status === 401) throw new Refused();
  if (!answer.ok) throw new Error(answer.statusText);
  return answer;
}

/** A secret is stored only once the coordinator has taken it, and only for this tab. */
export function useSecret() {
  const [secret, setSecret] = useState(sessionStorage.getItem("secret"));
  const signOut = () => {
    sessionStorage.removeItem("secret");
    setSecret(null);
  };
  /** Resolves to why it has failed, or to nothing. */
  const signIn = async (typed) => {
    // A header takes only ASCII, as does the secret.
    const offered = typed.trim().replace(/[^ -~]/g, "?");
    try {
      await ask("v1/rules", offered, AbortSignal.timeout(GIVE_UP_MILLIS));
    } catch (error) {
      return error instanceof Refused ? "That is not the secret." : "The coordinator does not answer.";
    }
    sessionStorage.setItem("secret", offered);
    setSecret(offered);
  };
  return { secret, signIn, signOut };
}

/**
 * Keeps asking for `paths`. The result has their last `answers`, if any, and when those came;
 * `isOut` while the coordinator does not answer; and `isRefused` if it wants a secret.
 */
export function useAnswers(paths, secret, isPaused) {
  const key = JSON.stringify([paths, secret]);
  const [state, setState] = useState({});
  useEffect(() => {
    const ended = new AbortController();
    const change = (changes) => ended.signal.aborted || setState((old) => ({ ...old, ...changes }));
    let next;
    let hasAnswered = false;
    async function refresh() {
      const [began, call] = [Date.now(), new AbortController()];
      const abort = () => call.abort();
      const stall = setTimeout(change, STALL_MILLIS, { isOut: true });
      const deadline = setTimeout(abort, GIVE_UP_MILLIS);
      ended.signal.addEventListener("abort", abort, { signal: call.signal });
      try {
        const begun = await Promise.all(paths.map((path) => ask(path, secret, call.signal)));
        clearTimeout(stall);
        const answers = await Promise.all(begun.map((answer) => answer.json()));
        hasAnswered = true;
        change({ key, answers, answeredAt: Date.now(), isOut: false, isRefused: false });
      } catch (error) {
        if (error instanceof Refused) return change({ answers: null, isOut: false, isRefused: true });
        change({ isOut: true });
      } finally {
        [stall, deadline].forEach(clearTimeout);
        abort();
      }
      // A large answer, such as the timeline of a huge job, is asked for less often.
      const pause = Math.min(GIVE_UP_MILLIS, Math.max(REFRESH_MILLIS, 2 * (Date.now() - began)));
      if (!ended.signal.aborted && !(isPaused && hasAnswered)) next = setTimeout(refresh, pause);
    }
    refresh();
    return () => {
      ended.abort();
      clearTimeout(next);
    };
  }, [key, isPaused]);
  return { ...state, answers: state.key === key ? state.answers : null };
}
