#!/usr/bin/env bash
# mpi-agent.sh HOST COMMAND...: stands in for ssh, so that mpirun starts its daemon in the network
# namespace of the process FAR_HOST_PID.
exec nsenter --target "${FAR_HOST_PID:?}" --net sh -c "${*:2}"
