// Every target of a tenant. The service keeps their counts of open alerts, so a sum of them reads no alert.
import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import type { Client } from "../../shared/client/http/client.ts";
import type { Target } from "../../shared/contract/alerts.ts";
import { limits } from "../../shared/contract/limits.ts";
import { isNotFound } from "./queries.ts";
import { REFRESH_MS, useSession } from "./session.ts";

export function useEveryTarget(tenant: string): UseQueryResult<Target[]> {
  const { client } = useSession();
  return useQuery({
    queryKey: ["every target", tenant],
    queryFn: ({ signal }) => readEveryTarget(client, tenant, signal),
    // Less often with each page that it takes.
    refetchInterval: ({ state }) => REFRESH_MS * (1 + Math.floor((state.data?.length ?? 0) / limits.pageItems)),
  });
}

async function readEveryTarget(client: Client, tenant: string, signal: AbortSignal): Promise<Target[]> {
  const all: Target[] = [];
  try {
    for await (const target of client.iterate("listTargets", { tenant, limit: limits.pageItems }, { signal })) {
      all.push(target);
    }
  } catch (error) {
    // A tenant that has had no job yet does not exist.
    if (!isNotFound(error)) throw error;
  }
  return all;
}
