package jms

import (
	"archive/zip"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

//go:embed adapter/*.java
var adapterFiles embed.FS

const javaAdvice = "the jms connector needs a JDK, version 11 or later (a JRE cannot run source): install one, or name it in JAVA_HOME or jms.java.home"

// A launch is all that decides whether two connections can share a JVM.
type launch struct {
	java, api  string
	options    []string
	properties []any
	jars       []string
	// versions makes a jar that was replaced start a new JVM.
	versions []int64
}

// launch looks at the disk, so a flow can be validated where its jars are not installed.
func (s *connectionSettings) launch() (launch, error) {
	l := launch{java: "java", api: s.API, options: s.Java.Options, properties: pairs(s.Java.Properties)}
	if home := cmp.Or(string(s.Java.Home), os.Getenv("JAVA_HOME")); home != "" {
		l.java = filepath.Join(home, "bin", "java")
	}
	var err error
	if l.java, err = exec.LookPath(l.java); err != nil {
		return l, fmt.Errorf("cannot find Java: %w; %s", err, javaAdvice)
	}
	for _, entry := range s.Jars {
		jars := jarsAt(string(entry))
		if len(jars) == 0 {
			return l, fmt.Errorf("jms.jars: there is no jar at %s", entry)
		}
		l.jars = append(l.jars, jars...)
	}
	for _, jar := range l.jars {
		info, err := os.Stat(jar)
		if err != nil {
			return l, fmt.Errorf("jms.jars: %w", err)
		}
		l.versions = append(l.versions, info.Size(), info.ModTime().UnixNano())
	}
	return l, nil
}

// jarsAt lists the jars that a file name, folder or glob stands for.
func jarsAt(entry string) (jars []string) {
	paths := []string{entry}
	if info, err := os.Stat(entry); err != nil {
		paths, _ = filepath.Glob(entry) // a malformed pattern matches nothing
	} else if !info.IsDir() {
		return paths
	}
	for _, path := range paths {
		files, err := os.ReadDir(path)
		if err != nil && isJar(path) {
			jars = append(jars, path)
		}
		for _, file := range files {
			if isJar(file.Name()) {
				jars = append(jars, filepath.Join(path, file.Name()))
			}
		}
	}
	return jars
}

// isJar passes over hidden files, such as the ._x.jar that macOS leaves in archives.
func isJar(path string) bool {
	return strings.EqualFold(filepath.Ext(path), ".jar") && !strings.HasPrefix(filepath.Base(path), ".")
}

// findAPI tells whether the jars hold javax.jms or jakarta.jms.
func findAPI(jars []string) (string, error) {
	found := map[string]string{}
	for _, jar := range jars {
		archive, err := zip.OpenReader(jar)
		if err != nil {
			return "", fmt.Errorf("jms.jars: %s cannot be read as a jar: %w", jar, err)
		}
		for _, file := range archive.File {
			if api, ok := strings.CutSuffix(file.Name, "/jms/ConnectionFactory.class"); ok {
				found[api] = filepath.Base(jar)
			}
		}
		_ = archive.Close()
	}
	switch javax, jakarta := found["javax"], found["jakarta"]; {
	case javax != "" && jakarta != "":
		return "", fmt.Errorf("jms.jars hold both javax.jms (%s) and jakarta.jms (%s): set jms.api to the one that the client uses", javax, jakarta)
	case javax != "":
		return "javax", nil
	case jakarta != "":
		return "jakarta", nil
	}
	return "", errors.New("jms.jars hold neither javax.jms nor jakarta.jms: add the JMS API jar that comes with the provider's client")
}

var javaImport = regexp.MustCompile(`(?m)^import .*;\r?\n`)

// adapterSource joins the adapter's files, since Java before 22 runs only a
// single one. It runs the first class in it.
func adapterSource(api string) string {
	files, _ := adapterFiles.ReadDir("adapter")
	var all string
	for _, file := range files {
		source, _ := adapterFiles.ReadFile("adapter/" + file.Name())
		if file.Name() == "Adapter.java" {
			all = string(source) + all
		} else {
			all += string(source)
		}
	}
	all = strings.Join(javaImport.FindAllString(all, -1), "") + javaImport.ReplaceAllString(all, "")
	return strings.ReplaceAll(all, "javax.jms.", api+".jms.")
}

// inherited matches the environment variables that a JVM or a native client
// needs. The rest stay behind, since that is where flows keep their passwords.
var inherited = regexp.MustCompile(`(?i)^(PATH|HOME|USER(NAME|PROFILE)?|LANG|LC_\w+|TZ|TE?MP(DIR)?|SYSTEMROOT|WINDIR|` +
	`(DY)?LD_LIBRARY_PATH|LIBPATH|JAVA_HOME|JAVA_TOOL_OPTIONS|JDK_JAVA_OPTIONS|KRB5(_CONFIG|CCNAME))=`)

var collectorOption = regexp.MustCompile(`-XX:\+Use\w+GC\b`)

// jvmOptions keep the heap near what is in use. The default collector lets it grow to many
// times that, and a JVM refuses to start with two.
func (l launch) jvmOptions() []string {
	options := []string{"-XX:+ExitOnOutOfMemoryError"}
	if !collectorOption.MatchString(fmt.Sprintln(l.options, os.Getenv("JAVA_TOOL_OPTIONS"), os.Getenv("JDK_JAVA_OPTIONS"))) {
		options = append(options, "-XX:+UseSerialGC", "-XX:InitialRAMPercentage=0.25")
	}
	return append(options, l.options...)
}

// command writes the adapter's source into dir, and returns what runs it.
func (l launch) command(dir string) (*exec.Cmd, error) {
	api := l.api
	if api == "" {
		var err error
		if api, err = findAPI(l.jars); err != nil {
			return nil, err
		}
	}
	source := filepath.Join(dir, "Adapter.java")
	if err := os.WriteFile(source, []byte(adapterSource(api)), 0o600); err != nil {
		return nil, err
	}
	classPath := strings.Join(l.jars, string(os.PathListSeparator))
	cmd := exec.Command(l.java, slices.Concat(l.jvmOptions(), []string{"-cp", classPath, source})...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return !inherited.MatchString(variable) })
	cmd.SysProcAttr = ownProcessGroup()
	return cmd, nil
}
