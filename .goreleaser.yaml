# scripts/dist runs this as a snapshot, which needs no tag and no remote, and publishes nothing.
version: 2
project_name: flowbridge

snapshot:
  version_template: "{{ .Env.VERSION }}"

builds:
  - main: ./cmd/flowbridge
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]

archives:
  - wrap_in_directory: true
    format_overrides:
      - {goos: windows, formats: [zip]}
    files:
      - {src: bin/papers, dst: .}

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: The flowbridge project
    section: net
    description: |-
      bridge between message brokers
      flowbridge runs flow files, which move messages between brokers, files and
      HTTP, and reshape them on the way.
    dependencies: [adduser]
    recommends: [ca-certificates]
    suggests: [default-jdk-headless]
    contents:
      - {src: packaging/debian/flowbridge.service, dst: /lib/systemd/system/flowbridge.service, file_info: {mode: 0644}}
      - {src: packaging/debian/environment, dst: /etc/flowbridge/environment, type: config, file_info: {mode: 0640}}
      - {src: bin/papers, dst: /usr/share/doc/flowbridge, type: tree}
    scripts:
      postinstall: packaging/debian/postinst
      preremove: packaging/debian/prerm
      postremove: packaging/debian/postrm

checksum:
  name_template: SHA256SUMS
