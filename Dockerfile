# The gateway. See docs/guides/deployment.md.
FROM node:24-slim AS build
WORKDIR /opt/heddle
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build
# This leaves the dependencies and all peers, the PostgreSQL and Redis clients among them, at the lockfile's versions.
RUN npm pkg delete devDependencies peerDependenciesMeta && npm prune --ignore-scripts --no-audit --no-fund

FROM node:24-slim
COPY --from=build /opt/heddle/node_modules /opt/heddle/node_modules
COPY --from=build /opt/heddle/dist /opt/heddle/dist
COPY --from=build /opt/heddle/package.json /opt/heddle/LICENSE /opt/heddle/NOTICE.md /opt/heddle/
COPY examples/deploy/image.yaml /etc/heddle/heddle.yaml
RUN ln -s /opt/heddle/dist/bin/heddle.js /usr/local/bin/heddle \
  && chmod -R a+rX /etc/heddle /opt/heddle/package.json \
  && install -d -o node -g node -m 700 /data

# The user node, by number, so that Kubernetes can tell that it is not root.
USER 1000:1000
# Every command finds heddle.yaml here, so `docker exec NAME heddle keys list` needs no option.
WORKDIR /etc/heddle
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:8080/health/ready').then(({ ok }) => process.exit(ok ? 0 : 1))"]
ENTRYPOINT ["heddle"]
CMD ["serve"]
