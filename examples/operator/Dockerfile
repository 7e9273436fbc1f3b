# In this directory: CGO_ENABLED=0 GOOS=linux go build -o operator . && docker build -t etcd-operator:dev .
FROM scratch
COPY operator /operator
USER 65532
ENTRYPOINT ["/operator"]
